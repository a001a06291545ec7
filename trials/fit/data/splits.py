"""80:10:10 splits and folds. They depend on the kind, the seed and the rows, never on labels."""

import numpy as np
import pandas as pd

from trials.contract import Split
from trials.errors import InputError
from trials.fit.data.labels import RETURNED
from trials.fit.data.transactions import Transactions
from trials.fit.paper import CLASSES
from trials.reading.text import BLANK

FOLDS = 10
FEWEST_ROWS, _FEWEST_TRAINING_ROWS = 8, 3  # of each class


def _units(transactions: Transactions, by_customer: bool, by_pair: bool) -> np.ndarray:
    """A number per row. Rows that share an order stay together, and so do those of a customer or of a pair."""
    purchases, order = transactions.purchases, transactions.order
    rows = np.arange(len(purchases))
    own = purchases.customer.codes if by_customer else pd.factorize(purchases.pair)[0] if by_pair else rows
    if order is None:
        return own
    orders = np.where(order.codes == BLANK, len(order.values) + rows, order.codes)
    if own is rows:
        return orders
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # An order can hold several customers' or pairs' lines, which ties those together.
    first_order = own.max() + 1
    nodes = first_order + orders.max() + 1
    links = coo_array((np.ones(len(rows), bool), (own, first_order + orders)), shape=(nodes, nodes))
    return connected_components(links, directed=False)[1][own]


def split_transactions(transactions: Transactions, kind: str, seed: int) -> Split:
    """Divide all the rows, returns with no direction included."""
    random = np.random.default_rng([seed, 0])
    units = _units(transactions, by_customer=kind == "customer", by_pair=kind == "random")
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


def with_a_class(transactions: Transactions, split: Split) -> Split:
    """The split without the returns that have no direction, or that owe theirs to a row of a later part."""
    usable, parts = transactions.label != RETURNED, (split.train, split.valid, split.test)
    if (evidence := transactions.direction_from) is not None:
        part = np.empty(len(usable), np.int8)
        for index, rows in enumerate(parts):
            part[rows] = index
        usable &= (evidence < 0) | (part[evidence] <= part)
    return Split(split.kind, split.seed, *(rows[usable[rows]] for rows in parts))


def assign_folds(transactions: Transactions, split: Split) -> np.ndarray:
    """A fold per row. It keeps together what the split does, and always the rows of one customer and item."""
    units = _units(transactions, by_customer=split.kind == "customer", by_pair=True)
    return np.random.default_rng([split.seed, 1]).integers(FOLDS, size=units.max() + 1, dtype=np.int8)[units]


def check_classes(label: np.ndarray, split: Split) -> None:
    """Prototypes need a few training rows of every class, and an AUC needs two classes."""
    totals, trained = np.bincount(label, minlength=3)[:3], np.bincount(label[split.train], minlength=3)
    if absent := [name for name, total in zip(CLASSES, totals, strict=True) if not total]:
        raise InputError(f"no row is labelled {' or '.join(absent)}; all three classes are needed.")
    this_split = f"the {split.kind} split with seed {split.seed}"
    for name, total, count in zip(CLASSES, totals, trained, strict=True):
        if total < FEWEST_ROWS or count < _FEWEST_TRAINING_ROWS:
            raise InputError(
                f"the class {name!r} is too small to split: it has {total:,} rows, and {this_split} trains on "
                f"{count}. At least {FEWEST_ROWS} and {_FEWEST_TRAINING_ROWS} are needed."
            )
    for part, rows in (("validation", split.valid), ("test", split.test)):
        if np.count_nonzero(np.bincount(label[rows])) < 2:
            raise InputError(
                f"the rarer classes are too small to split: {this_split} leaves fewer than two classes in its "
                f"{len(rows):,} {part} rows."
            )
