"""Writes that leave either the old file or the new one, and reads that name a damaged file."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from trials.errors import InputError

if TYPE_CHECKING:
    from trials.contract import Model

_CSV_BATCH_ROWS = 50_000
_FORMULA = r"^([-=+@\t\r])"


def slug(name: str) -> str:
    """A file name that is safe anywhere and stands for this name alone."""
    quoted = quote(name, safe="+(),").replace(".", "%2E")
    return quoted if len(quoted) <= 120 else f"{quoted[:100]}-{hashlib.sha256(quoted.encode()).hexdigest()[:16]}"


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def intact(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{path} is missing or corrupt ({str(error).splitlines()[0]}).") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def write_table(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as file:
        table.to_parquet(file, index=False, compression="zstd")


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""

    def defused(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not (pa.types.is_dictionary(column.type) or column.type in (pa.string(), pa.large_string())):
            return column
        column = column.cast(pa.large_string())
        if not pc.any(pc.match_substring_regex(column, _FORMULA)).as_py():
            return column
        is_number = pc.match_substring_regex(column, r"^[-+]?[\d.]+$")
        return pc.if_else(is_number, column, pc.replace_substring_regex(column, _FORMULA, r"'\1"))

    arrow, sink = pa.Table.from_pandas(table, preserve_index=False), pa.BufferOutputStream()
    header = table.iloc[:0].to_csv(index=False, lineterminator="\n").encode()
    columns = pa.table(list(map(defused, arrow.columns)), arrow.column_names)
    pyarrow.csv.write_csv(columns, sink, pyarrow.csv.WriteOptions(include_header=False))
    return header + memoryview(sink.getvalue())


def write_csv(path: Path, table: pd.DataFrame) -> None:
    with replacing(path) as file:
        for first in range(0, max(len(table), 1), _CSV_BATCH_ROWS):
            text = as_csv(table.iloc[first : first + _CSV_BATCH_ROWS])
            file.write(text.partition(b"\n")[2] if first else text)


def read_table(path: Path) -> pd.DataFrame:
    with intact(path):
        return pyarrow.parquet.ParquetFile(path).read().to_pandas()


def write_model(path: Path, model: "Model") -> None:
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **model)


def read_model(path: Path) -> "Model":
    with intact(path), np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
