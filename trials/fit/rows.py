"""Purchases as numbers, against the customers, items and sizes that training saw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from uuid import uuid4

import numpy as np

from trials.memo import Memo
from trials.reading.text import BLANK

UNSEEN = BLANK


@dataclass(frozen=True)
class Rows:
    """Model inputs. UNSEEN is -1, so a table with one neutral entry at its end answers every row."""

    customer: np.ndarray
    item: np.ndarray
    product: np.ndarray  # one size of one item
    below: np.ndarray  # the product itself, or else its item's nearest known size on each side
    above: np.ndarray
    size: np.ndarray  # the size's place in its item's order
    numbers: dict[str, np.ndarray]  # NaN where missing
    categories: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.item)

    def as_unseen(self, customer: bool = False, item: bool = False) -> Rows:
        """These rows as they would be if training had not seen their customers, or their items."""
        hidden: tuple[str, ...] = ("customer",) if customer else ()
        hidden += ("item", "product", "below", "above") if item else ()
        return replace(self, **dict.fromkeys(hidden, np.full(len(self), UNSEEN, np.int32)))  # type: ignore[arg-type]

    def take(self, rows: np.ndarray | slice) -> Rows:
        ids = (self.customer, self.item, self.product, self.below, self.above, self.size)
        customer, item, product, below, above, size = (column[rows] for column in ids)
        numbers = {name: column[rows] for name, column in self.numbers.items()}
        categories = {name: column[rows] for name, column in self.categories.items()}
        return Rows(customer, item, product, below, above, size, numbers, categories)


@dataclass(frozen=True)
class FitData(Memo):
    """What a trial sees. Training rows are in random order, so their start is a random sample."""

    train: Rows
    labels: np.ndarray  # 0 small, 1 fit, 2 large
    folds: np.ndarray
    valid: Rows
    valid_labels: np.ndarray
    customers: int
    item_start: np.ndarray  # item i's products are item_start[i]:item_start[i + 1], smallest first
    product_size: np.ndarray
    key: str = field(default_factory=lambda: uuid4().hex)

    @property
    def items(self) -> int:
        return len(self.item_start) - 1

    @property
    def products(self) -> int:
        return len(self.product_size)
