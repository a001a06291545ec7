"""What earlier transactions say of a row's item, product and customer."""

import numpy as np

from trials.contract import Model
from trials.fit.boosted.expected_size import fit_offsets, shrunk_mean
from trials.fit.method import label_counts
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import FitData, Rows

_USUAL_SHARE = 0.13  # of "small", and of "large", for an id with no rows; trees need only its order
_LEAN_PRIOR = 4  # rows' worth of pull towards no lean


def pair_keys(customer: np.ndarray, other: np.ndarray) -> np.ndarray:
    """One integer for a customer and an item, a product or a size. An unseen side matches nothing."""
    return (customer.astype(np.int64) << 32) | other.view(np.uint32)


def find_pairs(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Each key's position among the sorted `known`, or -1."""
    order = np.argsort(keys)  # sorted look-ups stay in the cache
    position = np.empty(len(keys), np.int64)
    position[order] = np.searchsorted(known, keys[order]).clip(max=len(known) - 1)
    return np.where(known[position] == keys, position, -1)


def mean_by(ids: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Per id, NaN where it has no values."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return shrunk_mean(ids[known], values[known], size, 0)


def _compared_with_buyers(rows: Rows, body: np.ndarray) -> list[tuple[str, str, np.ndarray]]:
    """Each measure that a row is compared on: whose buyers it is compared with, its name and its values."""
    measures = [("product", "body", body), ("item", "body", body), ("item", "size", rows.size)]
    given = (("product", "weight"), ("item", "height"))
    return measures + [(level, name, rows.numbers[name]) for level, name in given if name in rows.numbers]


def summarise_history(rows: Rows, labels: np.ndarray, body: np.ndarray, data: FitData) -> Model:
    """Tables from these rows alone."""
    sizes = {"item": data.items, "product": data.products, "customer": data.customers}
    history = fit_offsets(rows, rows.size - body, data) | {"item_start": data.item_start}
    for name, size in sizes.items():
        history[f"counts.{name}"] = label_counts(getattr(rows, name), labels, size).astype(np.float32)
    for index, (name, _, values) in enumerate(_compared_with_buyers(rows, body)):
        history[f"buyers.{index}"] = mean_by(getattr(rows, name), values, sizes[name])

    lean = (labels - FIT).astype(np.float32)
    counts = history["counts.item"].take(rows.item, axis=1)
    item_lean = (counts[LARGE] - counts[SMALL] - lean) / (
        counts.sum(axis=0) + _LEAN_PRIOR
    )  # from the item's other rows
    level = rows.size - history["item_offset"][rows.item]
    habits = [np.where(labels == label, rows.size, np.nan) for label in range(3)]
    habits += [np.where(labels == FIT, level, np.nan), item_lean, lean - item_lean]
    history["habits"] = np.stack([mean_by(rows.customer, values, data.customers) for values in habits])
    history["extremes"] = np.full((2, data.customers + 1), np.nan, np.float32)
    np.fmin.at(history["extremes"][0], rows.customer, rows.size)
    np.fmax.at(history["extremes"][1], rows.customer, rows.size)
    for name in ("item", "size"):
        keys, pair = np.unique(pair_keys(rows.customer, getattr(rows, name)), return_inverse=True)
        history[f"pairs.{name}"], history[f"pair_lean.{name}"] = keys, mean_by(pair, lean, len(keys))
    return history


def history_features(history: Model, rows: Rows, body: np.ndarray) -> dict[str, np.ndarray]:
    """The row's own inputs, and how it compares with its item's, product's and customer's earlier rows."""
    features = {"size": rows.size, "body": body} | {f"number.{name}": own for name, own in rows.numbers.items()}
    if {"weight", "height"} <= rows.numbers.keys():
        features["body_mass"] = rows.numbers["weight"] / rows.numbers["height"] ** 2
    for name in ("item", "product", "customer"):
        counts = history[f"counts.{name}"].take(getattr(rows, name), axis=1)
        features[f"{name}_rows"] = total = counts.sum(axis=0)
        features[f"{name}_small_share"] = (counts[SMALL] + _USUAL_SHARE) / (total + 1)
        features[f"{name}_large_share"] = (counts[LARGE] + _USUAL_SHARE) / (total + 1)
    for index, (level, name, values) in enumerate(_compared_with_buyers(rows, body)):
        features[f"{name}_above_{level}_buyers"] = values - history[f"buyers.{index}"][getattr(rows, level)]
    features["sizes_below"] = rows.below - history["item_start"][rows.item]
    features["sizes_above"] = history["item_start"][rows.item + 1] - rows.above
    return features | _size_features(history, rows, body)


def _size_features(history: Model, rows: Rows, body: np.ndarray) -> dict[str, np.ndarray]:
    gap, item_offset = rows.size - body, history["item_offset"][rows.item]
    customer_offset = history["customer_offset"][rows.customer]
    small, fit, large, kept_level, item_lean, own_lean = history["habits"].take(rows.customer, axis=1)
    smallest, largest = history["extremes"].take(rows.customer, axis=1)
    earlier = {"small": small, "fit": fit, "large": large, "smallest": smallest, "largest": largest}
    features = {
        "gap": gap,
        "item_offset": item_offset,
        "customer_offset": customer_offset,
        "gap_for_customer": gap - customer_offset,
        "gap_for_both": gap - item_offset - customer_offset,
        **{f"above_own_{name}_sizes": rows.size - size for name, size in earlier.items()},
        "above_kept_level": rows.size - item_offset - kept_level,
        "lean_of_items_bought": item_lean,
        "own_lean": own_lean,
    }
    for name in ("item", "size"):
        pair = find_pairs(history[f"pairs.{name}"], pair_keys(rows.customer, getattr(rows, name)))
        features[f"lean_on_this_{name}"] = history[f"pair_lean.{name}"][pair]
    return features
