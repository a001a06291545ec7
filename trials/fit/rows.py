"""Purchases as numbers, against the customers, items and sizes that training saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd

from trials.contract import Model
from trials.fit.data.settings import FitSettings
from trials.fit.data.sizes import SizeScales
from trials.fit.data.transactions import Purchases, read_purchases
from trials.memo import Memo
from trials.numerics import ragged
from trials.reading.text import BLANK, Text, pack, unpack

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


def product_keys(item: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Integers that sort by item, then by place."""
    return (item.astype(np.int64) << 32) + np.rint((place.astype(np.float64) + 1000) * 1000).astype(np.int64)


def build_encoder(purchases: Purchases, train: np.ndarray, seed: int) -> tuple[Model, Rows]:
    """Number what the training rows hold. Also returns all the purchases, encoded."""
    random = np.random.default_rng([seed, 2])

    def number(name: str, column: Text, shuffle: bool = False) -> np.ndarray:
        seen = np.flatnonzero(column.take(train).counts())
        if shuffle:  # training visits customers in this order, which must not follow the file's
            random.shuffle(seen)
        encoder.update(pack(name, column.values.take(seen)))
        numbers = np.full(len(column.values), UNSEEN, np.int32)
        numbers[seen] = np.arange(len(seen))
        return column.spread(numbers, UNSEEN)

    encoder: Model = {}
    customer, item = number("customers", purchases.customer, shuffle=True), number("items", purchases.item)
    categories = {name: number(f"category.{name}", column) for name, column in purchases.categories.items()}
    keys = pd.Series(product_keys(item[train], purchases.place[train])).drop_duplicates().sort_values()
    example = train[keys.index]
    encoder |= pack("size_labels", purchases.size.take(example).to_arrow())
    encoder |= pack("numbers", list(purchases.numbers)) | pack("categories", list(categories))
    encoder |= pack("units", [f"{name} {unit}" for name, unit in purchases.units.items()])
    encoder["product_key"] = keys.to_numpy()
    encoder["product_size"] = purchases.place[example]
    encoder["item_start"] = ragged.starts(np.bincount(item[example])).astype(np.int32)
    encoder["usual_size"] = np.median(purchases.place[train[:100_000]])
    return encoder, _rows(encoder, customer, item, purchases.place, purchases.numbers, categories)


def read_rows(
    encoder: Model, source: Path | pd.DataFrame, settings: FitSettings, required: Sequence[str]
) -> tuple[Purchases, Rows]:
    """Rows to answer. Bare measures are in training's units, unless `settings` name others."""
    units = dict(entry.split() for entry in unpack(encoder, "units").to_pylist()) | settings.units
    purchases = read_purchases(source, settings.model_copy(update={"units": units}), required)
    return purchases, encode(encoder, purchases, SizeScales(settings.sizes))


def encode(encoder: Model, purchases: Purchases, scales: SizeScales) -> Rows:
    """A column that training had and `purchases` lacks is missing in every row."""
    missing, blank = np.full(len(purchases), np.nan, np.float32), Text.blank(len(purchases))
    numbers = {name: purchases.numbers.get(name, missing) for name in unpack(encoder, "numbers").to_pylist()}
    categories = {
        name: purchases.categories.get(name, blank).index_in(unpack(encoder, f"category.{name}"))
        for name in unpack(encoder, "categories").to_pylist()
    }
    customer = purchases.customer.ids_in(unpack(encoder, "customers"))
    item = purchases.item.ids_in(unpack(encoder, "items"))
    # A size on another scale than its item's says nothing of which of the item's sizes is meant.
    position, items = pd.factorize(item)
    smallest = Text.of(unpack(encoder, "size_labels").take(encoder["item_start"][items.clip(min=0)]))
    foreign = (item != UNSEEN) & (scales.scales(smallest)[position] != scales.scales(purchases.size))
    return _rows(encoder, customer, item, np.where(foreign, np.nan, purchases.place), numbers, categories)


def _rows(
    encoder: Model,
    customer: np.ndarray,
    item: np.ndarray,
    place: np.ndarray,
    numbers: dict[str, np.ndarray],
    categories: dict[str, np.ndarray],
) -> Rows:
    start, sizes, known_keys = encoder["item_start"], encoder["product_size"], encoder["product_key"]
    unreadable = np.isnan(place)
    if unreadable.any():  # stands for its item's middle size
        middle = np.append(sizes[(start[:-1] + start[1:]) // 2], encoder["usual_size"])
        place = np.where(unreadable, middle[item], place)
    pair, keys = pd.factorize(product_keys(item, place))  # search once per distinct product
    pair_item = keys >> 32
    first, last = start[pair_item], start[pair_item + 1] - 1
    below = np.clip(np.searchsorted(known_keys, keys, "right") - 1, first, last)
    above = np.clip(np.searchsorted(known_keys, keys, "left"), first, last)
    below, above = (np.where(pair_item == UNSEEN, UNSEEN, side).astype(np.int32) for side in (below, above))
    product = np.where(known_keys[below] == keys, below, UNSEEN)[pair]
    product[unreadable] = UNSEEN
    return Rows(customer, item, product, below[pair], above[pair], place, numbers, categories)


def describe_basis(rows: Rows) -> pd.Categorical:
    """What each row's answer rests on."""
    known_of_product = (rows.item != UNSEEN).astype(np.int8) + (rows.product != UNSEEN)
    names = [
        f"{customer} customer, {product}"
        for customer in ("unseen", "known")
        for product in ("unseen item", "unseen size", "known size")
    ]
    return pd.Categorical.from_codes(3 * (rows.customer != UNSEEN) + known_of_product, names)
