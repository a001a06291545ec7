"""A column of text, held as codes into its distinct values, so that parsers run once per value."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trials.contract import Model

BLANK = -1
MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")  # never applied to customers, items or titles
_FEW_VALUES = 1000


@dataclass(frozen=True)
class Text:
    codes: np.ndarray  # int32; BLANK indexes the last entry of any table that is built from `values`
    values: pa.Array

    @classmethod
    def of(cls, cells: pa.Array | pa.ChunkedArray | Sequence[Any] | np.ndarray) -> Text:
        """Cells of any type as trimmed text. A whole number reads the same from every file format."""
        if not isinstance(cells, pa.Array | pa.ChunkedArray):
            cells = pa.array([_cell_text(cell) for cell in cells], pa.large_string())
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_null(cells.type) or pa.types.is_nested(cells.type):
            return cls.of(cells.to_pylist())
        encoded = pc.dictionary_encode(cells)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        codes, distinct = encoded.indices.fill_null(BLANK).to_numpy(), encoded.dictionary
        if pa.types.is_floating(distinct.type):
            distinct = pa.array([_cell_text(v) or "" for v in distinct.to_numpy()], pa.large_string())
            return cls(codes, distinct).rewritten(distinct)
        distinct = distinct.cast(pa.large_string())
        trimmed = pc.utf8_trim_whitespace(distinct)
        if trimmed.equals(distinct) and pc.index(trimmed, "").as_py() < 0:
            return cls(codes, distinct)
        return cls(codes, distinct).rewritten(trimmed)

    @classmethod
    def blank(cls, rows: int) -> Text:
        return cls(np.full(rows, BLANK, np.int32), pa.array([], pa.large_string()))

    @classmethod
    def each(cls, values: pa.Array) -> Text:
        """Distinct values as a column."""
        return cls(np.arange(len(values), dtype=np.int32), values)

    def followed_by(self, other: Text) -> Text:
        """These rows, and then the other column's."""
        return Text.of(pa.concat_arrays([self.to_arrow(), other.to_arrow()]))

    def rewritten(self, values: pa.Array) -> Text:
        """With each distinct value replaced. Equal replacements merge, and empty ones become blank."""
        merged = pc.dictionary_encode(pc.if_else(pc.equal(values, ""), None, values))
        return Text(self.spread(merged.indices.fill_null(BLANK).to_numpy(), BLANK), merged.dictionary)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> Text:
        return Text(self.codes[rows], self.values)

    def at(self, positions: np.ndarray) -> Text:
        """As `take`, where a position of BLANK gives a blank."""
        return Text(np.append(self.codes, np.int32(BLANK))[positions], self.values)

    def without(self, words: Sequence[str]) -> Text:
        """With these lower-case words, in any letter case, made blank."""
        unwanted = pc.is_in(pc.utf8_lower(self.values), pa.array(words, pa.large_string()))
        return self.rewritten(pc.if_else(unwanted, "", self.values)) if pc.any(unwanted).as_py() else self

    def or_else(self, other: Text) -> Text:
        """With the other column's value wherever this one is blank."""
        theirs = np.where(other.codes == BLANK, BLANK, other.codes + len(self.values))
        both = pa.concat_arrays([self.values, other.values])
        return Text(np.where(self.codes == BLANK, theirs, self.codes).astype(np.int32), both).rewritten(both)

    def counts(self) -> np.ndarray:
        """Rows per distinct value."""
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, per_value: np.ndarray, blank: float) -> np.ndarray:
        """From one entry per distinct value to one per row."""
        return np.append(per_value, per_value.dtype.type(blank))[self.codes]

    def parse(self, parser: Callable[[str], float]) -> np.ndarray:
        """A number per row, NaN where blank. Values that no row holds are not parsed."""
        pairs = zip(self.values.to_pylist(), self.counts(), strict=True)
        return self.spread(np.array([parser(v) if used else np.nan for v, used in pairs], np.float32), np.nan)

    def index_in(self, known: pa.Array) -> np.ndarray:
        """Each row's position in `known`, or BLANK."""
        if len(self.values) < len(known):  # hash the shorter side
            found, positions = pc.index_in(known, self.values), np.full(len(self.values), BLANK, np.int32)
            positions[found.drop_null().to_numpy()] = pc.indices_nonzero(found.is_valid()).to_numpy()
            return self.spread(positions, BLANK)
        return self.spread(pc.index_in(self.values, known).fill_null(BLANK).to_numpy(), BLANK)

    def ids_in(self, known: pa.Array) -> np.ndarray:
        """As `index_in`. Where an id is not there as typed, 7 is also 7.0, as pandas writes it beside a blank."""
        exact = self.index_in(known)
        sample = pa.concat_arrays([self.values[:1], known[:1]])
        if not pc.any(pc.match_substring_regex(sample, r"^\d+\.0$")).as_py():
            return exact
        own, theirs = (pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1") for ids in (self.values, known))
        return np.where(exact == BLANK, self.rewritten(own).index_in(theirs), exact)

    def to_arrow(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes == BLANK))


class Lookup:
    """Finds ids among known ones, again and again. A few at a time, it does not scan them all."""

    def __init__(self, known: pa.Array) -> None:
        self.known = known
        self._calls = 0
        self._positions: dict[str, int] = {}

    def find(self, column: Text) -> np.ndarray:
        """As `Text.ids_in`."""
        self._calls += 1
        if self._calls == 1 or len(column.values) > _FEW_VALUES:  # one call does not repay building the dict
            return column.ids_in(self.known)
        self._positions = self._positions or dict(zip(self.known.to_pylist(), range(len(self.known)), strict=True))
        found = [self._position(value) for value in column.values.to_pylist()]
        return column.spread(np.array(found, np.int32), BLANK)

    def _position(self, value: str) -> int:
        whole = value.removesuffix(".0")
        spellings = (value, whole, f"{whole}.0") if whole.isdigit() else (value,)
        return next((self._positions[own] for own in spellings if own in self._positions), BLANK)


def _cell_text(cell: Any) -> str | None:
    if isinstance(cell, float | np.floating):
        if np.isnan(cell):
            return None
        is_exact = abs(cell) < 2 ** (np.finfo(type(cell)).nmant + 1)  # beyond that, whole numbers have merged
        if float(cell).is_integer():
            return str(int(cell)) if is_exact else f"{cell:.16e}"
        return str(cell)
    if isinstance(cell, list | np.ndarray):
        return "[" + " ".join(f"'{_cell_text(part)}'" for part in cell) + "]"
    return None if cell is None else str(cell)


def pack(name: str, values: pa.Array | Sequence[str]) -> Model:
    """Strings as two plain arrays, to be stored in a model."""
    strings = pa.concat_arrays([pa.array(values, pa.large_string())])  # a copy that starts at offset 0
    _, ends, letters = strings.buffers()
    offsets = np.frombuffer(ends, np.int64)[: len(strings) + 1]
    return {f"{name}.ends": offsets, f"{name}.utf8": np.frombuffer(letters, np.uint8)[: offsets[-1]]}


def unpack(model: Model, name: str) -> pa.Array:
    ends, letters = model[f"{name}.ends"], model[f"{name}.utf8"]
    return pa.LargeStringArray.from_buffers(len(ends) - 1, pa.py_buffer(ends), pa.py_buffer(letters))


def share_lost(known: Model, new: Model, name: str) -> float:
    """The share of the ids that `known` packs under `name`, which `new` lacks."""
    return float(np.mean(Text.of(unpack(known, name)).ids_in(unpack(new, name)) == BLANK))
