"""The sizes on offer, and the items' attributes."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import Model
from trials.errors import InputError
from trials.fit.data.settings import AFTER_PURCHASE, IDS, FitSettings
from trials.fit.data.sizes import NO_SIZE
from trials.reading.header import Schema, plain
from trials.reading.table import read_table
from trials.reading.text import BLANK, MISSING, Text, pack, unpack

_MOSTLY = 0.9  # of rows agree with their item, in a column that describes items
_FEWEST_TO_JUDGE = 20  # items, before a column with a value for every other item counts as a name


@dataclass(frozen=True)
class Catalogue:
    """One entry per item and size on offer. Its attributes have one entry per item, in the order of `item.values`."""

    item: Text
    size: Text
    attributes: dict[str, Text]

    @classmethod
    def read(cls, settings: FitSettings) -> Catalogue | None:
        """The file that the settings name, if any. Every other column that describes an item is an attribute."""
        if not settings.catalogue:
            return None
        renamed = {name: header for name, header in settings.columns.items() if header and name in ("item_id", "size")}
        path = Path(settings.catalogue)
        table = read_table(path, Schema(["item_id", "size"], renamed=renamed, ids=IDS), settings.encoding, carry=True)
        item, size = table.columns["item_id"], table.columns["size"].without((*MISSING, *NO_SIZE))
        if not len(rows := np.flatnonzero((item.codes != BLANK) & (size.codes != BLANK))):
            raise InputError(f"{path}: no row has both an item and a size.")
        ours = {plain(header): name for name, header in settings.columns.items() if header}
        dropped = (*AFTER_PURCHASE, *(name for name, header in settings.columns.items() if header is None))
        attributes = {}
        for header in table.ignored:
            if (name := ours.get(plain(header), plain(header))) and name not in dropped:
                column = Text.of(pa.array(table.whole()[header], from_pandas=True)).without(MISSING)
                attributes[name] = column.rewritten(pc.utf8_lower(column.values))
        per_item = {name: own for name, column in attributes.items() if (own := _per_item(item, column)) is not None}
        return cls(item.take(rows), size.take(rows), per_item)

    def to_model(self) -> Model:
        columns = {"item": self.item, "size": self.size} | {
            f"attribute.{name}": own for name, own in self.attributes.items()
        }
        model = pack("catalogue.attributes", list(self.attributes))
        for name, column in columns.items():
            model |= pack(f"catalogue.{name}", column.values) | {f"catalogue.{name}.codes": column.codes}
        return model

    @classmethod
    def from_model(cls, model: Model) -> Catalogue | None:
        """What `to_model` stored, if anything."""

        def column(name: str) -> Text:
            return Text(model[f"catalogue.{name}.codes"], unpack(model, f"catalogue.{name}"))

        if "catalogue.item.codes" not in model:
            return None
        names = unpack(model, "catalogue.attributes").to_pylist()
        return cls(column("item"), column("size"), {name: column(f"attribute.{name}") for name in names})

    def updated(self, newer: Catalogue) -> Catalogue:
        """With the newer catalogue's sizes and attributes for each item that it lists."""
        stays = self.item.ids_in(newer.item.values) == BLANK
        item, size = self.item.take(stays).followed_by(newer.item), self.size.take(stays).followed_by(newer.size)
        ids = Text.each(item.values)
        names = {*self.attributes, *newer.attributes}
        return Catalogue(
            item, size, {name: newer.describe(ids, name).or_else(self.describe(ids, name)) for name in names}
        )

    def describe(self, items: Text, attribute: str) -> Text:
        """That attribute of each row's item; blank where it is not listed."""
        if attribute not in self.attributes:
            return Text.blank(len(items))
        return self.attributes[attribute].at(items.ids_in(self.item.values))


def item_codes(item: np.ndarray, codes: np.ndarray, items: int) -> np.ndarray | None:
    """Each item's code in a column; None if it varies within items, as stock or an occasion does."""
    of_item, given = np.full(items, BLANK, np.int32), (codes != BLANK) & (item != BLANK)
    of_item[item[given]] = codes[given]
    return of_item if given.any() and np.mean(of_item[item[given]] == codes[given]) >= _MOSTLY else None


def _per_item(item: Text, column: Text) -> Text | None:
    """Each item's value; None if the column varies within items, or names each one."""
    if (codes := item_codes(item.codes, column.codes, len(item.values))) is None:
        return None
    is_name = len(codes) >= _FEWEST_TO_JUDGE and len(np.unique(codes)) > len(codes) / 2
    return None if is_name else Text(codes, column.values)
