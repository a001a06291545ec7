"""The id model's terms, and the named features that the trees and the network learn from."""

import numpy as np

from trials.contract import Model
from trials.fit.boosted.effects import Effect, total_score
from trials.fit.boosted.expected_size import body_size, fit_body_size, fit_offsets, shrunk_mean
from trials.fit.boosted.history import history_features
from trials.fit.rows import FitData, Rows

SIZE_BINS = 64
_SAMPLE_ROWS = 100_000  # for quantiles, means and spreads
_ITEM_PRIOR = 2  # rows' worth of pull towards an item that nobody sizes up on
_OF_ITEM = ("item_gap", "item_sized_up")  # the same for all of an item's rows, so they get no slope per item
_ABOUT_SIZE = (*_OF_ITEM, "own_gap", "own_sized_up")


def fit_basis(data: FitData) -> tuple[Model, np.ndarray, np.ndarray]:
    """What needs no labels, and the size that the body suggests for each training and validation row."""
    basis, train = dict(data.once(fit_body_size)), data.train
    train_body = body_size(basis, train)
    sample = train.take(slice(_SAMPLE_ROWS))
    basis["size_edges"] = np.unique(np.quantile(sample.size, np.linspace(0, 1, SIZE_BINS), method="nearest"))
    basis["item_gap"] = fit_offsets(train, train.size - train_body, data)["item_offset"]
    basis["bought"] = np.bincount(train.customer, minlength=data.customers + 1).astype(np.float32)
    basis["bought_sum"] = np.bincount(train.customer, train.size, data.customers + 1).astype(np.float32)
    sized_up = _sized_up(basis, train, trained_on=True)
    known = ~np.isnan(sized_up)
    basis["item_sized_up"] = shrunk_mean(train.item[known], sized_up[known], data.items, _ITEM_PRIOR)
    numeric = _numeric_inputs(basis, sample, train_body[: len(sample)], trained_on=True)
    dense = np.ma.masked_invalid(np.stack(list(numeric.values())))
    basis["dense_mean"] = dense.mean(axis=1).filled(0).astype(np.float32)
    basis["dense_spread"] = (dense.std(axis=1).filled(0) + 1e-6).astype(np.float32)
    return basis, train_body, body_size(basis, data.valid)


def _sized_up(basis: Model, rows: Rows, trained_on: bool) -> np.ndarray:
    """The size bought, minus the mean of the customer's other purchases."""
    others = basis["bought"][rows.customer] - trained_on
    total = basis["bought_sum"][rows.customer] - trained_on * rows.size
    return rows.size - total / np.where(others > 0, others, np.nan)


def _numeric_inputs(basis: Model, rows: Rows, body: np.ndarray, trained_on: bool) -> dict[str, np.ndarray]:
    item_gap, item_sized_up = basis["item_gap"][rows.item], basis["item_sized_up"][rows.item]
    return {
        "item_gap": item_gap,
        "item_sized_up": item_sized_up,
        "own_gap": rows.size - body - item_gap,
        "own_sized_up": _sized_up(basis, rows, trained_on) - item_sized_up,
        "size": rows.size,
        **{f"number.{name}": values for name, values in rows.numbers.items()},
    }


def ridge_effects(basis: Model, rows: Rows, body: np.ndarray, trained_on: bool = False) -> dict[str, Effect]:
    """The id model's terms. `trained_on` says that these rows are among those that `basis` counted."""
    numeric = np.stack(list(_numeric_inputs(basis, rows, body, trained_on).values()))
    standard = np.clip(np.nan_to_num((numeric - basis["dense_mean"][:, None]) / basis["dense_spread"][:, None]), -3, 3)
    of_row = standard[len(_OF_ITEM) :]
    ones, everyone = np.ones(len(rows), np.float32), np.zeros(len(rows), np.int32)
    size_bin = np.searchsorted(basis["size_edges"], rows.size).astype(np.int32)
    effects = {"intercept": Effect(everyone, ones), "size": Effect(size_bin, ones)}
    effects |= {f"slope.{index}": Effect(everyone, values) for index, values in enumerate(standard)}
    effects |= {f"category.{name}": Effect(codes, ones) for name, codes in rows.categories.items()}
    effects |= {name: Effect(getattr(rows, name), ones) for name in ("item", "product", "customer")}
    effects |= {f"item_slope.{index}": Effect(rows.item, values) for index, values in enumerate(of_row)}
    effects["customer_slope"] = Effect(rows.customer, standard[_ABOUT_SIZE.index("own_gap")])
    return {f"effect.{name}": effect for name, effect in effects.items()}


def named_features(model: Model, rows: Rows, body: np.ndarray, trained_on: bool = False) -> dict[str, np.ndarray]:
    """A column per feature. Stored trees know them by position, so new ones go at the end."""
    effects = ridge_effects(model, rows, body, trained_on)
    features = dict(zip(("ridge_lean", "ridge_misfit"), total_score(model, effects), strict=True))
    features |= {name: effects[f"effect.slope.{index}"].times for index, name in enumerate(_ABOUT_SIZE)}
    ids = {name: getattr(rows, name) for name in ("item", "product", "customer")}
    for name, codes in (ids | {f"category.{name}": codes for name, codes in rows.categories.items()}).items():
        features[f"{name}_lean"], features[f"{name}_misfit"] = model[f"effect.{name}"].take(codes, axis=0).T
    return features | history_features(model, rows, body)


def ridge_scores(matrix: np.ndarray) -> np.ndarray:
    """The id model's lean and misfit, (2, rows), from `as_matrix`."""
    return matrix[:, :2].T
