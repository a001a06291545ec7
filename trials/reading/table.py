"""The one way in: a file, a folder of Parquet parts or a DataFrame becomes named columns of text."""

import codecs
import csv
import gzip
import hashlib
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from trials.errors import InputError
from trials.reading import formats
from trials.reading.header import Schema
from trials.reading.text import BLANK, Text, pack
from trials.reading.workbook import read_workbook

_SPREADSHEET_ERRORS = ("#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#num!", "#null!")
_ROUNDED = r"^-?(\d([.,]\d+)?[eE]\+\d\d|\d{17,}\.0)$"


@dataclass(frozen=True)
class Table:
    """Columns of text, by our names."""

    columns: dict[str, Text]
    headers: dict[str, str]  # our name -> the file's
    ignored: list[str]
    carried: pd.DataFrame | None = None

    def whole(self) -> pd.DataFrame:
        """The input with all its columns, if it was read with `carry`."""
        assert self.carried is not None
        return self.carried

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@contextmanager
def naming(source: Path | pd.DataFrame) -> Iterator[None]:
    """Start the message of any `InputError` with the file that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source if isinstance(source, Path) else 'The DataFrame'}: {error}") from None


def read_table(source: Any, schema: Schema, encoding: str, keep_empty: bool = False, carry: bool = False) -> Table:
    """Read the columns of `schema` from a path or a DataFrame.

    Args:
        keep_empty: Keep a file's empty rows. A DataFrame always keeps every row.
        carry: Keep the input's own columns too, for `Table.whole`.
    """
    with naming(source):
        if isinstance(source, pd.DataFrame):
            header, cells = formats.read_frame(source, schema)
            columns, carried = {name: Text.of(column) for name, column in cells.items()}, source
        else:
            header, columns, others = _read_file(source, replace(schema, carry=carry), encoding)
            carried = _as_frame(header, others) if carry else None
            if not (keep_empty or (filled := _filled(columns.values())).all()):
                # A row is empty only if the columns that are ignored are blank too.
                others = others or _read_file(source, replace(schema, carry=True), encoding)[2]
                filled |= _filled(map(Text.of, others))
                columns = {name: column.take(filled) for name, column in columns.items()}
                carried = None if carried is None else carried[filled].reset_index(drop=True)
        for name in columns.keys() & set(schema.ids):
            columns[name] = _checked_ids(name, columns[name])
        headers = {name: str(header[at]).strip() for name, at in schema.match(header).items()}
        ignored = [name for cell in header if (name := str(cell).strip()) and name not in headers.values()]
        table = Table(columns, headers, list(dict.fromkeys(ignored)), carried)
        if isinstance(source, Path):
            _refuse_repeated_header(table, schema.suited_to(header))
        return table


def _filled(columns: Iterable[Text]) -> np.ndarray:
    return np.logical_or.reduce([column.codes != BLANK for column in columns])


def _as_frame(header: list[object], columns: list[Any]) -> pd.DataFrame:
    """The file's columns as they are typed, or else as text. One with no name, or a repeated one, is numbered."""
    named: dict[str, Any] = {}
    for number, (cell, column) in enumerate(zip(header, columns, strict=True), 1):
        name = str(cell).strip()
        is_typed = isinstance(column, pa.Array | pa.ChunkedArray)
        named[name if name and name not in named else f"{name or 'column'} {number}"] = (
            column if is_typed else Text.of(column).to_arrow()
        )
    return pa.table(named).to_pandas(
        types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None
    )


def _checked_ids(name: str, column: Text) -> Text:
    """Refuse ids that were rounded. A spreadsheet's error is no id."""
    odd = column.values.filter(pc.match_substring_regex(column.values, f"^#[A-Z]|{_ROUNDED}"))
    if rounded := [value for value in odd.to_pylist() if not value.startswith("#")]:
        raise InputError(
            f"{name} holds {rounded[0]!r}: a spreadsheet or a column of floats has rounded the ids, which merges "
            "different ones. Export the column as text."
        )
    return column.without(_SPREADSHEET_ERRORS) if len(odd) else column


def _read_file(path: Path, schema: Schema, encoding: str) -> tuple[list[object], dict[str, Text], list[Any]]:
    """The header, our columns and, if the schema carries them, the cells of every column."""
    if not path.exists():
        raise InputError("no such file or folder.")
    try:
        header, cells = _read_cells(path, schema, encoding)
        others = [cells.pop(name) for name in list(cells) if schema.only_carries(name)]
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            columns = dict(zip(cells, pool.map(Text.of, cells.values()), strict=True))
    except UnicodeError:
        raise InputError(
            f"the file is not {encoding.upper()} text. Save it as UTF-8, or name its encoding in your "
            "config:\ninput:\n  encoding: cp1252  # or utf-16, shift_jis, ..."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip file is truncated or damaged ({error}).") from None
    except (OSError, pa.ArrowException, CalamineError, csv.Error, zipfile.BadZipFile) as error:
        raise InputError(f"cannot be read ({error}).") from None
    return list(header), columns, others


def _read_cells(path: Path, schema: Schema, encoding: str) -> formats.Cells:
    suffix = path.suffix.lower()
    if path.is_file() and path.stat().st_size == 0:
        raise InputError("the file is empty.")
    if path.is_dir() or suffix in (".parquet", ".pq"):
        return formats.read_parquet(path, schema)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return read_workbook(path, schema)
    content = formats.read_gzip(path) if suffix == ".gz" else path.read_bytes()
    if not (content.isascii() and codecs.lookup(encoding).name == "utf-8"):
        content = content.decode(encoding).removeprefix("\ufeff").encode()
    if not content or content.isspace():
        raise InputError("the file is empty.")
    is_json = re.match(rb"\s*(\{|\[\s*[{\]])", content)
    return (formats.read_json if is_json else formats.read_delimited)(content, schema)


def _refuse_repeated_header(table: Table, schema: Schema) -> None:
    repeats = np.ones(len(table), bool)
    for name in schema.required:
        code = pc.index(table.columns[name].values, table.headers[name]).as_py()
        if code < 0:
            return
        repeats &= table.columns[name].codes == code
    if repeats.any():
        raise InputError(f"row {repeats.argmax() + 1} repeats the header, as when files are joined; delete it.")


def fingerprint(columns: Iterable[Text | np.ndarray]) -> str:
    """Identifies parsed rows, whatever file format they came in."""
    digest = hashlib.sha256()
    for column in columns:
        arrays = [column.codes, *pack("", column.values).values()] if isinstance(column, Text) else [column]
        for array in arrays:
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
    return digest.hexdigest()[:16]


def dataset_name(path: Path) -> str:
    path = path.resolve()
    return path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
