"""The size that a purchase would be expected to have: body + item offset + customer offset."""

import numpy as np

from trials.contract import Model
from trials.fit.data.body import GROWS_WITH_SIZE
from trials.fit.rows import FitData, Rows
from trials.numerics import forest, trees

_BODY_ROWS = 100_000
_FEWEST_GAPS = 50  # in a measure, for trees to learn what its absence means
_ITEM_PRIOR, _CUSTOMER_PRIOR = 2.0, 1.0  # rows' worth of pull towards no offset


def shrunk_mean(ids: np.ndarray, values: np.ndarray, size: int, prior: float) -> np.ndarray:
    """Per id, and a last entry of zero for unseen ids."""
    return (np.bincount(ids, values, size + 1) / (np.bincount(ids, minlength=size + 1) + prior)).astype(np.float32)


def _body(rows: Rows) -> tuple[np.ndarray, list[int]]:
    names = [name for name in rows.numbers if name in (*GROWS_WITH_SIZE, "age")]
    columns = [rows.numbers[name] for name in names] or [np.zeros(len(rows), np.float32)]
    return np.column_stack(columns), [int(name != "age") for name in names] or [0]


def _with_gaps(body: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Adds copies of some rows that lack measures which training hardly ever lacks. Trees would read those as zero."""
    always_given = (np.isnan(body).sum(axis=0) < _FEWEST_GAPS) & (body != body[0]).any(axis=0)
    copies = body[: len(body) // 4 if always_given.any() else 0].copy()
    copies[always_given & (np.random.default_rng(0).random(copies.shape) < 0.6)] = np.nan
    return np.vstack([body, copies]), np.append(target, target[: len(copies)])


def fit_body_trees(rows: Rows, target: np.ndarray, rounds: int = 40) -> Model:
    """Trees from body measures to `target`, constrained never to fall as a measure grows."""
    body, directions = _body(rows.take(slice(_BODY_ROWS)))
    params = {"learning_rate": 0.2, "num_leaves": 24, "min_data_in_leaf": 10, "feature_fraction": 1, "lambda_l2": 0}
    booster = trees.start(
        trees.dataset(*_with_gaps(body, target[:_BODY_ROWS])), params, 0, monotone_constraints=directions
    )
    trees.grow(booster, rounds)
    return {"body_trees": trees.dump(booster)}


def fit_body_size(data: FitData) -> Model:
    """Trees from body measures to the catalogue size."""
    rows = data.train.take(slice(_BODY_ROWS))
    expected = np.full(len(rows), rows.size.mean())
    for rounds in (15, 50):  # items may be on different scales, so alternate with their offsets
        offset = shrunk_mean(rows.item, rows.size - expected, data.items, _ITEM_PRIOR)
        model = fit_body_trees(rows, rows.size - offset[rows.item], rounds)
        expected = body_size(model, rows)
    return model


def body_size(model: Model, rows: Rows) -> np.ndarray:
    return forest.predict(model["body_trees"], _body(rows)[0])


def fit_offsets(rows: Rows, gap: np.ndarray, data: FitData) -> Model:
    """Explain `gap`, a size minus the body's, by an offset per item and per customer."""
    customer = np.zeros(data.customers + 1, np.float32)
    for _ in range(3):
        item = shrunk_mean(rows.item, gap - customer[rows.customer], data.items, _ITEM_PRIOR)
        customer = shrunk_mean(rows.customer, gap - item[rows.item], data.customers, _CUSTOMER_PRIOR)
    return {"item_offset": item, "customer_offset": customer}
