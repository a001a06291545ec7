"""What earlier transactions say of a row's item, product and customer."""

import numpy as np

from trials.contract import Model
from trials.fit.expected_size import fit_offsets, shrunk_mean
from trials.fit.method import label_counts
from trials.fit.paper import FIT
from trials.fit.rows import FitData, Rows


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


def _compared_with_buyers(rows: Rows, body: np.ndarray) -> list[tuple[str, np.ndarray]]:
    measures = [("product", body), ("item", body), ("item", rows.size)]
    named = (("product", "weight"), ("item", "height"))
    return measures + [(level, rows.numbers[name]) for level, name in named if name in rows.numbers]


def summarise_history(rows: Rows, labels: np.ndarray, body: np.ndarray, data: FitData) -> Model:
    """Tables from these rows alone."""
    sizes = {"item": data.items, "product": data.products, "customer": data.customers}
    history = fit_offsets(rows, rows.size - body, data) | {"item_start": data.item_start}
    for name, size in sizes.items():
        history[f"counts.{name}"] = label_counts(getattr(rows, name), labels, size).astype(np.float32)
    for index, (name, values) in enumerate(_compared_with_buyers(rows, body)):
        history[f"buyers.{index}"] = mean_by(getattr(rows, name), values, sizes[name])

    lean = (labels - FIT).astype(np.float32)
    counts = history["counts.item"].take(rows.item, axis=1)
    item_lean = (counts[2] - counts[0] - lean) / (counts.sum(axis=0) + 4)  # from the item's other rows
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


def history_features(history: Model, rows: Rows, body: np.ndarray) -> list[np.ndarray]:
    columns = [rows.size, body, *rows.numbers.values()]
    if {"weight", "height"} <= rows.numbers.keys():
        columns.append(rows.numbers["weight"] / rows.numbers["height"] ** 2)
    for name in ("item", "product", "customer"):
        counts = history[f"counts.{name}"].take(getattr(rows, name), axis=1)
        total = counts.sum(axis=0)
        columns += [total, *((counts[::2] + 0.13) / (total + 1))]
    for index, (name, values) in enumerate(_compared_with_buyers(rows, body)):
        columns.append(values - history[f"buyers.{index}"][getattr(rows, name)])
    columns += [rows.below - history["item_start"][rows.item], history["item_start"][rows.item + 1] - rows.above]

    gap, item_offset = rows.size - body, history["item_offset"][rows.item]
    customer_offset = history["customer_offset"][rows.customer]
    columns += [gap, item_offset, customer_offset, gap - customer_offset, gap - item_offset - customer_offset]
    *size_by_label, kept_level, item_lean, own_lean = history["habits"].take(rows.customer, axis=1)
    columns += [rows.size - size for size in (*size_by_label, *history["extremes"].take(rows.customer, axis=1))]
    columns += [rows.size - item_offset - kept_level, item_lean, own_lean]
    for name in ("item", "size"):
        pair = find_pairs(history[f"pairs.{name}"], pair_keys(rows.customer, getattr(rows, name)))
        columns.append(history[f"pair_lean.{name}"][pair])
    return columns
