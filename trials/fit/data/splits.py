"""80:10:10 splits and folds. They depend on the kind, the seed and the rows, never on labels."""

import numpy as np

from trials.contract import Split
from trials.errors import InputError
from trials.fit.data.transactions import Transactions
from trials.fit.paper import CLASSES
from trials.reading.text import BLANK

FOLDS = 10
_FEWEST_ROWS, _FEWEST_TRAINING_ROWS = 8, 3  # of each class


def _units(transactions: Transactions, kind: str) -> np.ndarray:
    """A number per row; rows that share one stay together."""
    customers, order = transactions.purchases.customer, transactions.order
    rows = np.arange(len(customers))
    if order is None:
        return customers.codes if kind == "customer" else rows
    orders = np.where(order.codes == BLANK, len(order.values) + rows, order.codes)
    if kind != "customer":
        return orders
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # An order can hold several customers' lines, which ties those customers together.
    first_order = len(customers.values)
    nodes = first_order + orders.max() + 1
    links = coo_array((np.ones(len(rows), bool), (customers.codes, first_order + orders)), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1][customers.codes]


def split_transactions(transactions: Transactions, kind: str, seed: int) -> Split:
    random = np.random.default_rng([seed, 0])
    units = _units(transactions, kind)
    order = random.permutation(units.max() + 1)
    if kind == "time":
        assert transactions.day is not None
        last_day = np.full(len(order), -np.inf)
        np.maximum.at(last_day, units, transactions.day)
        order = order[np.argsort(last_day[order], kind="stable")]
    sizes = np.bincount(units)[order]
    rows_before = np.cumsum(sizes) - sizes
    part = np.empty(len(order), np.int8)
    part[order] = (rows_before >= 0.8 * len(units)).astype(np.int8) + (rows_before >= 0.9 * len(units))
    train, valid, test = (np.flatnonzero(part[units] == index) for index in range(3))
    return Split(kind, seed, train, valid, test)


def assign_folds(transactions: Transactions, split: Split) -> np.ndarray:
    """A fold per row, keeping together what the split keeps together."""
    units = _units(transactions, split.kind)
    return np.random.default_rng([split.seed, 1]).integers(FOLDS, size=units.max() + 1, dtype=np.int8)[units]


def check_classes(label: np.ndarray, split: Split) -> None:
    """Prototypes need a few training rows of every class, and an AUC needs two classes."""
    totals, trained = np.bincount(label, minlength=3), np.bincount(label[split.train], minlength=3)
    if absent := [name for name, total in zip(CLASSES, totals, strict=True) if not total]:
        raise InputError(f"no row is labelled {' or '.join(absent)}; all three classes are needed.")
    this_split = f"the {split.kind} split with seed {split.seed}"
    for name, total, count in zip(CLASSES, totals, trained, strict=True):
        if total < _FEWEST_ROWS or count < _FEWEST_TRAINING_ROWS:
            raise InputError(
                f"the class {name!r} is too small to split: it has {total:,} rows, and {this_split} trains on "
                f"{count}. At least {_FEWEST_ROWS} and {_FEWEST_TRAINING_ROWS} are needed."
            )
    for part, rows in (("validation", split.valid), ("test", split.test)):
        if np.count_nonzero(np.bincount(label[rows])) < 2:
            raise InputError(
                f"the rarer classes are too small to split: {this_split} leaves fewer than two classes in its "
                f"{len(rows):,} {part} rows."
            )
