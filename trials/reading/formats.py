"""One reader per file format. Each returns the header and the cells of the columns that are wanted."""

import csv
import gzip
import io
import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
from pydantic_core import from_json

from trials.errors import InputError
from trials.reading.header import HEADER_SEARCH_ROWS, Schema

MAX_ROWS = 100_000_000
MAX_COMPRESSION, _ALWAYS_UNPACKED_BYTES = 100, 64_000_000
_ESCAPES = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)  # the group is a lone surrogate
SEPARATORS = ",;\t|"

Cells = tuple[Sequence[Any], dict[str, Any]]


def read_frame(frame: pd.DataFrame, schema: Schema) -> Cells:
    def cells(column: pd.Series) -> Any:
        if column.dtype == object:  # may mix numbers and text
            return column.where(column.notna(), None).tolist()
        return pa.array(column, from_pandas=True)

    header = list(frame.columns)
    return header, {name: cells(frame[header[at]]) for name, at in schema.select(header).items()}


def read_parquet(path: Path, schema: Schema) -> Cells:
    parts = pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")
    if not parts.files:
        raise InputError("the folder holds no Parquet files.")
    if path.is_dir() and (
        keys := [name for name in parts.schema.names if f"{name}=" in parts.files[0].removeprefix(str(path))]
    ):
        as_text = pyarrow.dataset.partitioning(
            pa.schema(dict.fromkeys(keys, pa.string())), flavor="hive"
        )  # or 00 would be 0
        parts = pyarrow.dataset.dataset(path, format="parquet", partitioning=as_text)
    _check_length(parts.count_rows())
    # The first part alone would hide a column that only later parts have, or that it holds as all null.
    schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
    schema.select(parts.schema.names)
    parts = parts.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))
    header = parts.schema.names
    wanted = {name: header[at] for name, at in schema.select(header).items()}
    table = parts.to_table(columns=list(set(wanted.values())))
    return header, {name: table[theirs] for name, theirs in wanted.items()}


def read_gzip(path: Path) -> bytes:
    """The unpacked file. One that is too large is refused as it is read."""
    with gzip.open(path) as packed, io.BytesIO() as content:
        while chunk := packed.read(1 << 24):
            content.write(chunk)
            check_unpacked(content.tell(), path)
        return content.getvalue()


def check_unpacked(size: int, path: Path) -> None:
    """Refuse a compressed file that unpacks to far more than any table does."""
    if size > max(MAX_COMPRESSION * path.stat().st_size, _ALWAYS_UNPACKED_BYTES):
        raise InputError(
            f"it unpacks to more than {MAX_COMPRESSION} times its size, which is the limit. If it really is your "
            "table, unpack it first or save it as CSV."
        )


def read_json(content: bytes, schema: Schema) -> Cells:
    """JSON Lines, or one array of objects."""
    records = []
    # Half an emoji, as a review cut to length ends in, is no character.
    content = _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], content)
    if re.match(rb"\s*\[", content):
        try:
            records = json.loads(content)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is broken JSON ({error.msg}).") from None
    else:
        _check_length(content.count(b"\n"))
        for number, line in enumerate(io.BytesIO(content), 1):
            try:
                if not line.isspace():
                    records.append(from_json(line))
            except ValueError as error:
                raise InputError(f"line {number} is broken JSON ({str(error).split(' at line')[0]}).") from None
    keys: dict[str, Any] = {}
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"record {number} is not a JSON object.")
        keys.update(record)
    header = list(keys)
    wanted = {name: header[at] for name, at in schema.select(header).items()}
    return header, {name: [record.get(key) for record in records] for name, key in wanted.items()}


def _find_header(top: list[bytes], schema: Schema) -> tuple[list[str], str, int]:
    """The header's cells, its separator, and the line that it ends on. A name may hold a comma or a line break."""
    lines, readings = [line.decode(errors="replace") for line in top], []
    for separator in SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        readings += [(row, separator, reader.line_num) for row in reader]
    readings.sort(key=lambda reading: (reading[2], -len(reading[0])))
    return readings[schema.header_row(row for row, _, _ in readings)]


def read_delimited(content: bytes, schema: Schema) -> Cells:
    csv.field_size_limit(1 << 24)
    top = content[: 1 << 20].splitlines(keepends=True)[:HEADER_SEARCH_ROWS]
    header, separator, above = _find_header(top, schema)
    wanted = {name: str(at) for name, at in schema.select(header).items()}
    body = pa.py_buffer(content)[sum(map(len, top[:above])) :]
    if not body.size:
        return header, {name: [] for name in wanted}
    lines = content.count(b"\n") + (not content.endswith(b"\n")) - above
    _check_length(lines)
    quoted = b'"' in content
    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(column_names=[str(at) for at in range(len(header))], block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                invalid_row_handler=lambda row: "error" if row.text.strip(SEPARATORS + " ") else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(set(wanted.values())),
                column_types=dict.fromkeys(wanted.values(), pa.large_string()),
            ),
        )
    except pa.ArrowInvalid:
        _refuse_broken_line(content, separator, above, len(header))
        raise
    if quoted and len(table) < lines:  # Arrow lets an unclosed quote swallow the lines after it
        _refuse_broken_line(content, separator, above, len(header))
    return header, {name: table[at] for name, at in wanted.items()}


def _refuse_broken_line(content: bytes, separator: str, above: int, width: int) -> None:
    lines = islice(io.TextIOWrapper(io.BytesIO(content), "utf-8", newline=""), above, None)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    start = above + 1
    try:
        for row in reader:
            if len(row) != width and "".join(row).strip():
                raise InputError(f"line {start} is broken: it has {len(row)} fields, and the header {width}.")
            start = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start} is broken: a quote is not closed properly ({error}).") from None


def _check_length(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"it has {rows:,} rows; the limit is {MAX_ROWS:,}.")
