"""Numbering the customers, items and sizes that training saw, and encoding other rows against them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trials.contract import Model
from trials.fit.data.catalogue import Catalogue
from trials.fit.data.scales import Scales
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import SIZE_SCALE, Purchases, read_purchases, with_attributes
from trials.fit.rows import UNSEEN, Rows
from trials.numerics import ragged
from trials.reading.text import Lookup, Text, pack, unpack

_BASES = [
    f"{customer} customer, {product}"
    for customer in ("unseen", "known")
    for product in ("unseen item", "unseen size", "known size")
]


def product_keys(item: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Integers that sort by item, then by place."""
    return (item.astype(np.int64) << 32) + np.rint((place.astype(np.float64) + 1000) * 1000).astype(np.int64)


def product_rows(purchases: Purchases) -> pd.Series:
    """The rows of each product, by its key."""
    return pd.Series(product_keys(purchases.item.codes, purchases.place)).value_counts(sort=False)


def build_encoder(
    purchases: Purchases, train: np.ndarray, seed: int, catalogue: Catalogue | None = None
) -> tuple[Model, Rows]:
    """Number what the training rows hold. Also returns all the purchases, encoded."""
    random = np.random.default_rng([seed, 2])

    def number(name: str, column: Text, shuffle: bool = False) -> np.ndarray:
        seen = np.flatnonzero(column.take(train).counts())
        if shuffle:  # so that the first customers are a random sample, and every n-th is too
            random.shuffle(seen)
        encoder.update(pack(name, column.values.take(seen)))
        numbers = np.full(len(column.values), UNSEEN, np.int32)
        numbers[seen] = np.arange(len(seen))
        return column.spread(numbers, UNSEEN)

    encoder: Model = catalogue.to_model() if catalogue else {}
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
    encoder |= pack("item_scales", purchases.scale.take(example[encoder["item_start"][:-1]]).to_arrow())
    encoder["usual_size"] = np.median(purchases.place[train[:100_000]])
    return encoder, _rows(encoder, customer, item, purchases.place, purchases.numbers, categories)


class Encoder:
    """Reads rows to answer, and encodes them against what `build_encoder` stored."""

    def __init__(self, model: Model, settings: FitSettings) -> None:
        self.model = model
        units = dict(entry.split() for entry in unpack(model, "units").to_pylist()) | settings.units
        self.settings = settings.model_copy(update={"units": units})  # bare measures are in training's units
        self.scales = Scales(settings)
        self.customers, self.items = Lookup(unpack(model, "customers")), Lookup(unpack(model, "items"))
        self.item_scales = Text.of(unpack(model, "item_scales"))
        self.numbers = unpack(model, "numbers").to_pylist()
        self.categories = {name: unpack(model, f"category.{name}") for name in unpack(model, "categories").to_pylist()}
        stored, newer = Catalogue.from_model(model), Catalogue.read(settings)
        self.catalogue = stored.updated(newer) if stored and newer else stored or newer

    @cached_property
    def listed_scales(self) -> Text:
        """The scale of each of the catalogue's items: training's, or else that of its listed sizes."""
        assert self.catalogue
        ids = self.catalogue.item.values
        trained = self.item_scales.at(Text.each(ids).ids_in(self.items.known))
        return trained.or_else(self.scales.of_items(self.catalogue.item, self.catalogue.size))

    def read(self, source: Path | pd.DataFrame, required: Sequence[str]) -> tuple[Purchases, Rows, pd.DataFrame]:
        """The rows as parsed, as encoded, and as they were given."""
        purchases, given = read_purchases(source, self.settings, required, list(self.categories.keys() - {SIZE_SCALE}))
        return purchases, self.encode(purchases), given

    def encode(self, purchases: Purchases) -> Rows:
        """A column that training had and `purchases` lacks is missing in every row."""
        item = self.items.find(purchases.item)
        scale = self.item_scales.at(item)
        if self.catalogue and (item == UNSEEN).any():
            scale = scale.or_else(self.listed_scales.at(purchases.item.ids_in(self.catalogue.item.values)))
        purchases = with_attributes(replace(purchases, scale=scale), self.catalogue, several_scales=True)
        missing = np.full(len(purchases), np.nan, np.float32)
        numbers = {name: purchases.numbers.get(name, missing) for name in self.numbers}
        unseen = np.full(len(purchases), UNSEEN, np.int32)
        categories = {
            name: purchases.categories[name].index_in(known) if name in purchases.categories else unseen
            for name, known in self.categories.items()
        }
        place = self.scales.places(scale, purchases.size)
        return _rows(self.model, self.customers.find(purchases.customer), item, place, numbers, categories)


def _rows(
    encoder: Model, customer: np.ndarray, item: np.ndarray, place: np.ndarray, numbers: dict[str, np.ndarray],
    categories: dict[str, np.ndarray],
) -> Rows:  # fmt: skip
    start, sizes, known_keys = encoder["item_start"], encoder["product_size"], encoder["product_key"]
    unreadable = np.isnan(place)
    if unreadable.any():  # stands for its item's middle size
        middle = np.where(
            item == UNSEEN, encoder["usual_size"], sizes[(start[item] + start[item + 1]) // 2 % len(sizes)]
        )
        place = np.where(unreadable, middle, place).astype(np.float32)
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
    return pd.Categorical.from_codes(3 * (rows.customer != UNSEEN) + known_of_product, _BASES)


def beside(given: pd.DataFrame, answers: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The input's columns, then the answers. An input column that has an answer's name gets `input_` before it."""
    own = given.rename(columns={name: f"input_{name}" for name in answers}).reset_index(drop=True)
    joined = pd.concat([own, answers], axis=1)
    joined.attrs["notes"] = notes
    return joined
