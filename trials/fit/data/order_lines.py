"""A shop's order export as a table of our columns, whichever system wrote it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trials.fit.data.body import UNIT_HEADERS
from trials.fit.data.scales import Scales
from trials.fit.data.settings import IDS, FitSettings
from trials.fit.data.sizes import LETTERS, NO_SIZE, parse_size
from trials.fit.data.vendors import VENDORS, Vendor
from trials.reading.header import Schema, plain
from trials.reading.table import Table, read_table
from trials.reading.text import BLANK, MISSING, Text

_ALIASES = {
    "order_date": "date",
    "review_date": "date",
    "purchase_date": "date",
    "amazon_order_id": "order_id",
    **UNIT_HEADERS,
}
_MAY_SAY_MISSING = ("size", "date", "order_id", "sku")
_FROM_LINE_NAME = ("item_id", "size")


def read_order_lines(
    source: Path | object, settings: FitSettings, required: Sequence[str], optional: Sequence[str], carry: bool = False
) -> tuple[Table, Vendor | None]:
    """Read these columns, under our names or a known vendor's. `carry` keeps the whole input beside them."""
    dropped = {name for name, header in settings.columns.items() if header is None}
    renamed = {name: header for name, header in settings.columns.items() if header}
    optional = [name for name in optional if name not in dropped]
    variants = {}
    for vendor in [vendor for vendor in VENDORS if vendor.recognised_by]:
        marks = [f"@{header}" for header in (*vendor.cancelled, *vendor.refunded)]
        needed = ["line_name", *(name for name in required if name not in _FROM_LINE_NAME)]
        headers = {name: header for name, header in vendor.orders.items() if name not in dropped}
        headers |= {mark: mark[1:] for mark in marks} | renamed
        also = [*optional, *marks, "order_id", *(name for name in _FROM_LINE_NAME if name in renamed)]
        also = [name for name in dict.fromkeys(also) if name not in needed]
        variants[vendor.recognised_by] = Schema(needed, also, _ALIASES, headers, IDS)
    renamed |= {f"@{header}": header for header in settings.exclude}
    variants = {key: replace(schema, renamed={**renamed, **schema.renamed}) for key, schema in variants.items()}
    table = read_table(
        source, Schema(required, optional, _ALIASES, renamed, IDS, variants), settings.encoding, carry=carry
    )
    found = next((vendor for vendor in VENDORS if vendor.recognised_by and "line_name" in table.columns), None)

    columns = dict(table.columns)
    if found:
        columns = _from_line_names(columns.pop("line_name"), Scales(settings)) | _filled_down(columns, found)
    columns.setdefault("size", Text.blank(len(table)))
    for name in columns.keys() & _MAY_SAY_MISSING:
        columns[name] = columns[name].without((*MISSING, *NO_SIZE))
    return replace(table, columns=columns), found


def matches(table: Table, values_by_header: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """For each of these columns that the table has, the rows that hold one of its values. `*` is any value."""
    found = {}
    for header, values in values_by_header.items():
        if (column := table.columns.get(f"@{header}")) is not None:
            wanted = {value.casefold().strip() for value in values}
            listed = [value.casefold() in wanted or "*" in wanted for value in column.values.to_pylist()]
            found[header] = column.spread(np.array(listed, bool), "" in wanted)
    return found


def _filled_down(columns: dict[str, Text], vendor: Vendor) -> dict[str, Text]:
    """Give every line its order's fields. A line with no order belongs to the one above it."""
    order = columns["order_id"]
    above = np.maximum.accumulate(np.where(order.codes == BLANK, 0, np.arange(len(order))))
    filled = columns | {"order_id": order.take(above)}
    orders = filled["order_id"].codes
    for name, column in columns.items():
        if name.removeprefix("@") in vendor.order_fields:
            of_order, given = np.full(len(order.values) + 1, BLANK, np.int32), column.codes != BLANK
            of_order[orders[given]] = column.codes[given]
            filled[name] = Text(np.where(given, column.codes, of_order[orders]), column.values)
    if "user_id" in filled and plain(vendor.orders["user_id"]) == "email":
        filled["user_id"] = filled["user_id"].rewritten(pc.utf8_lower(filled["user_id"].values))
    return filled


def _from_line_names(names: Text, scales: Scales) -> dict[str, Text]:
    parts = [split_line_name(name, scales) for name in names.values.to_pylist()]
    return {
        column: names.rewritten(pa.array([part[index] for part in parts], pa.large_string()))
        for index, column in enumerate(_FROM_LINE_NAME)
    }


def split_line_name(name: str, scales: Scales) -> tuple[str, str]:
    """The garment and the size in `Linen Dress - Black / M`. The size is empty if no option is one."""
    pieces = re.split(" [-–—] ", name)
    for cut in range(1, len(pieces)):  # a garment's own name may hold a dash
        options = [option.strip() for option in " - ".join(pieces[cut:]).split(" / ")]
        sized = [option for option in options if scales.knows(option)]
        if sized and not any(" - " in option for option in options if option not in sized):
            together = " / ".join(sized)  # a waist and a length, or one size in two systems
            lettered = [option for option in sized if (size := parse_size(option)) and size.scale == LETTERS]
            size_name = together if scales.knows(together) else together.replace(" / ", "")
            return " - ".join(pieces[:cut]).strip(), size_name if scales.knows(size_name) else (lettered or sized)[0]
    return name, ""
