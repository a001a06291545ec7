"""Amazon-M2's files as typed tables. `tune` and `predict` both read through here."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import Model
from trials.errors import InputError
from trials.numerics import ragged
from trials.reading.header import Schema
from trials.reading.table import Table, naming, read_table
from trials.reading.text import BLANK, Text, pack, unpack
from trials.title.data.settings import TitleSettings

MAX_ITEMS_PER_SESSION = 5000
MAX_WORDS_PER_TITLE = 500

Source: TypeAlias = Path | pd.DataFrame


def _keys(ids: np.ndarray, locale: np.ndarray, locales: int) -> np.ndarray:
    return np.where((ids == BLANK) | (locale == BLANK), BLANK, ids.astype(np.int64) * locales + locale)


@dataclass(frozen=True)
class Catalogue:
    """The products that have a title, keyed by (id, locale)."""

    ids: pa.Array
    locales: pa.Array
    keys: np.ndarray  # per product
    title: np.ndarray  # per product, a position in `titles`
    titles: pa.Array
    rows_in_file: int = 0

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.keys)

    def find(self, ids: np.ndarray, locale: np.ndarray) -> np.ndarray:
        """The product for each id and locale code, or BLANK."""
        return self._index.get_indexer(_keys(ids, locale, len(self.locales))).astype(np.int32)

    def to_model(self) -> Model:
        texts = pack("ids", self.ids) | pack("locales", self.locales) | pack("titles", self.titles)
        return texts | {"keys": self.keys, "title": self.title}

    @classmethod
    def from_model(cls, model: Model) -> Catalogue:
        return cls(
            unpack(model, "ids"), unpack(model, "locales"), model["keys"], model["title"], unpack(model, "titles")
        )


@dataclass(frozen=True)
class Sessions:
    """The products viewed, oldest first. Those without a title are left out of each list."""

    start: np.ndarray
    viewed: np.ndarray
    locale: np.ndarray

    def __len__(self) -> int:
        return len(self.locale)

    @property
    def last(self) -> np.ndarray:
        return self.viewed[self.start[1:] - 1]

    def take(self, rows: np.ndarray) -> Sessions:
        start, positions = ragged.select(self.start, rows)
        return Sessions(start, self.viewed[positions], self.locale[rows])

    def followed_by(self, other: Sessions) -> Sessions:
        start = np.append(self.start[:-1], other.start + self.start[-1])
        return Sessions(start, np.append(self.viewed, other.viewed), np.append(self.locale, other.locale))

    def without(self, hidden: np.ndarray) -> Sessions:
        """Leave out the views of the products for which `hidden` is true."""
        return self.keeping(~hidden[self.viewed])

    def keeping(self, stays: np.ndarray) -> Sessions:
        """Only the views for which `stays` is true."""
        return Sessions(ragged.starts(stays)[self.start], self.viewed[stays], self.locale)

    def filled(self, fallback: np.ndarray) -> Sessions:
        """Give each session that knows no title its locale's fallback product."""
        lengths = np.diff(self.start)
        empty = np.flatnonzero(lengths == 0)
        viewed = np.insert(self.viewed, self.start[empty], fallback[self.locale[empty]])
        return Sessions(ragged.starts(np.maximum(lengths, 1)), viewed, self.locale)


@dataclass(frozen=True)
class SessionFile:
    sessions: Sessions
    last_has_title: np.ndarray
    next_product: np.ndarray
    table: Table


def _upper(column: Text) -> Text:
    return column.rewritten(pc.utf8_upper(column.values))


def _read(source: Source, settings: TitleSettings, *required: str) -> Table:
    return read_table(source, Schema(required, renamed=settings.columns, ids=("id", "next_item")), settings.encoding)


def check_title_lengths(titles: pa.Array) -> None:
    long = titles.filter(pc.greater(pc.binary_length(titles), 2 * MAX_WORDS_PER_TITLE))
    for title in long.to_pylist():
        if (words := len(title.split())) > MAX_WORDS_PER_TITLE:
            raise InputError(f"the title {title[:40]!r}... has {words:,} words; the limit is {MAX_WORDS_PER_TITLE}.")


def read_catalogue(source: Source, settings: TitleSettings) -> Catalogue:
    columns = _read(source, settings, "id", "locale", "title").columns
    ids, locale, title = columns["id"], _upper(columns["locale"]), columns["title"]
    keys = _keys(ids.codes, locale.codes, len(locale.values))
    usable = (keys != BLANK) & (title.codes != BLANK)
    products = pd.DataFrame({"key": keys, "title": title.codes})[usable].drop_duplicates()
    with naming(source):
        if products.empty:
            raise InputError("no product has a title.")
        if (clashes := products["key"].duplicated()).any():
            row = int(clashes.idxmax())
            product = ids.values[ids.codes[row]].as_py(), locale.values[locale.codes[row]].as_py()
            raise InputError(f"the product {product} has two different titles; the second is in row {row + 1}.")
        check_title_lengths(title.values)
    return Catalogue(
        ids.values, locale.values, products["key"].to_numpy(), products["title"].to_numpy(), title.values, len(ids)
    )


def split_items(lists: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The ids in each `['A' 'B']`. NumPy prints no commas and wraps long rows; other lists have them."""
    if not pc.all(
        pc.string_is_ascii(lists), min_count=0
    ).as_py():  # as pasted from a page: no-break spaces, and curly quotes
        lists = pc.replace_substring_regex(
            pc.replace_substring_regex(lists, r"[\p{Z}\x{200b}\x{feff}]", " "), "[‘’“”]", "'"
        )
    if pc.any(pc.match_substring(lists, " ... ")).as_py():
        raise InputError("prev_items holds '...': NumPy shortened a long list when the file was written.")
    # With quotes around the ids, whatever lies between them is part of an id, spaces too.
    quoted = pc.match_substring_regex(lists, r"""^\[\s*['"]""")
    marked = pc.if_else(
        quoted,
        pc.replace_substring_regex(lists, r"""['"][\s,]+['"]""", "\x1f"),
        pc.replace_substring_regex(pc.if_else(quoted, "", lists), r"[\s,;]+", "\x1f"),
    )
    parts = pc.split_pattern(pc.utf8_trim(marked, "[]'\" \r\n\x1f"), "\x1f")
    ids, start = parts.flatten(), parts.offsets.to_numpy()
    filled = pc.not_equal(ids, "").to_numpy(zero_copy_only=False)
    return ragged.starts(filled)[start], ids.filter(filled)


def read_sessions(source: Source, settings: TitleSettings, catalogue: Catalogue, labelled: bool) -> SessionFile:
    table = _read(source, settings, "prev_items", "locale", *["next_item"] * labelled)
    lists, locale = table.columns["prev_items"], _upper(table.columns["locale"]).index_in(catalogue.locales)
    with naming(source):
        start, ids = split_items(lists.values)
        if (longest := np.diff(start).max(initial=0)) > MAX_ITEMS_PER_SESSION:
            raise InputError(f"a session has {longest:,} items; the limit is {MAX_ITEMS_PER_SESSION:,}.")
    # One more, empty, list for the rows whose prev_items is blank.
    start, positions = ragged.select(np.append(start, start[-1]), lists.codes % len(start))
    codes = Text.of(ids).index_in(catalogue.ids)[positions]
    viewed = catalogue.find(codes, np.repeat(locale, np.diff(start)))
    titled = viewed != BLANK
    last_has_title = (np.diff(start) > 0) & np.append(titled, False)[start[1:] - 1]
    following = table.columns.get("next_item", Text.blank(len(table))).ids_in(catalogue.ids)
    sessions = Sessions(ragged.starts(titled)[start], viewed[titled], locale)
    return SessionFile(sessions, last_has_title, catalogue.find(following, locale), table)


def read_labels(path: Path, settings: TitleSettings) -> Text:
    schema = Schema(["next_item_title"], aliases={"title": "next_item_title"}, renamed=settings.columns)
    titles = read_table(path, schema, settings.encoding, keep_empty=True).columns["next_item_title"]
    with naming(path):
        check_title_lengths(titles.values)
    return titles
