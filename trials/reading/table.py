"""The one way in: a file, a folder of Parquet parts or a DataFrame becomes named columns of text."""

import codecs
import csv
import gzip
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError

from trials.errors import InputError
from trials.reading import formats
from trials.reading.header import Schema, plain
from trials.reading.text import BLANK, Text, pack


@dataclass(frozen=True)
class Table:
    columns: dict[str, Text]
    headers: dict[str, str]  # our name -> the file's
    ignored: list[str]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@contextmanager
def naming(source: Path | pd.DataFrame) -> Iterator[None]:
    """Start the message of any `InputError` with the file that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source if isinstance(source, Path) else 'The DataFrame'}: {error}") from None


def read_table(source: Path | pd.DataFrame, schema: Schema, encoding: str, keep_empty: bool = False) -> Table:
    """Read the columns of `schema`. A file's empty rows are dropped; a DataFrame keeps every row."""
    with naming(source):
        if isinstance(source, pd.DataFrame):
            header, cells = formats.read_frame(source, schema)
            columns = {name: Text.of(column) for name, column in cells.items()}
        else:
            header, columns = _read_file(source, schema, encoding)
            if not (keep_empty or _filled(columns).all()):
                # A row is empty only if the columns that are ignored are blank too.
                names = [plain(cell) for cell in header]
                everything = Schema(
                    schema.required,
                    [name for name in names if name and names.count(name) == 1],
                    schema.aliases,
                    schema.renamed,
                )
                filled = _filled(columns) | _filled(_read_file(source, everything, encoding)[1])
                columns = {name: column.take(filled) for name, column in columns.items()}
        headers = {name: str(header[at]).strip() for name, at in schema.match(header).items()}
        ignored = [name for cell in header if (name := str(cell).strip()) and name not in headers.values()]
        table = Table(columns, headers, ignored)
        if isinstance(source, Path):
            _refuse_repeated_header(table, schema)
        return table


def _filled(columns: dict[str, Text]) -> np.ndarray:
    return np.logical_or.reduce([column.codes != BLANK for column in columns.values()])


def _read_file(path: Path, schema: Schema, encoding: str) -> tuple[list[object], dict[str, Text]]:
    if not path.exists():
        raise InputError("no such file or folder.")
    try:
        header, cells = _read_cells(path, schema, encoding)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            columns = dict(zip(cells, pool.map(Text.of, cells.values()), strict=True))
    except UnicodeError:
        raise InputError(
            f"the file is not {encoding.upper()} text. Save it as UTF-8, or name its encoding in your "
            "config:\ninput:\n  encoding: cp1252  # or utf-16, shift_jis, ..."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"the gzip file is truncated or damaged ({error}).") from None
    except (OSError, pa.ArrowException, CalamineError, csv.Error) as error:
        raise InputError(f"cannot be read ({error}).") from None
    return list(header), columns


def _read_cells(path: Path, schema: Schema, encoding: str) -> formats.Cells:
    suffix = path.suffix.lower()
    if path.is_file() and path.stat().st_size == 0:
        raise InputError("the file is empty.")
    if path.is_dir() or suffix in (".parquet", ".pq"):
        return formats.read_parquet(path, schema)
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return formats.read_workbook(path, schema)
    content = gzip.decompress(path.read_bytes()) if suffix == ".gz" else path.read_bytes()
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
