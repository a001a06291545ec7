"""From a shop's file to typed transactions. `tune`, `predict` and `recommend` all read through here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from trials.errors import InputError
from trials.fit.data.body import UNIT_HEADERS, parse_body
from trials.fit.data.dates import parse_dates
from trials.fit.data.labels import IGNORED, UNLABELLED, parse_labels
from trials.fit.data.settings import BODY, BOOKKEEPING, CONTEXT, REQUIRED, FitSettings
from trials.fit.data.sizes import SizeScales
from trials.reading.header import Schema
from trials.reading.table import Table, naming, read_table
from trials.reading.text import BLANK, MISSING, Text

_ALIASES = {"order_date": "date", "review_date": "date", **UNIT_HEADERS}


@dataclass(frozen=True)
class Purchases:
    """All that is known before the purchase, and so all that a model may see."""

    customer: Text
    item: Text
    size: Text
    place: np.ndarray  # of the size, in its item's order
    numbers: dict[str, np.ndarray]
    categories: dict[str, Text]
    units: dict[str, str]  # of bare body measures

    def __len__(self) -> int:
        return len(self.item)


@dataclass(frozen=True)
class Transactions:
    purchases: Purchases
    label: np.ndarray
    row: np.ndarray  # position among the file's data rows
    order: Text | None = None
    day: np.ndarray | None = None
    review: Text | None = None


@dataclass(frozen=True)
class Reading:
    transactions: Transactions
    used: list[str]
    ignored: list[str]
    left_out: dict[str, int]  # reason -> rows


def _read(
    source: Path | pd.DataFrame, settings: FitSettings, required: Sequence[str], optional: Sequence[str]
) -> Table:
    table = read_table(source, Schema(required, optional, _ALIASES, settings.columns), settings.encoding)
    columns = {"size": Text.blank(len(table))} | table.columns
    for name in columns.keys() & {"size", "date", "order_id"}:
        values = columns[name].values
        missing = pc.is_in(pc.utf8_lower(values), Text.of(MISSING).values)
        columns[name] = columns[name].rewritten(pc.if_else(missing, "", values))
    return replace(table, columns=columns)


def read_purchases(source: Path | pd.DataFrame, settings: FitSettings, required: Sequence[str]) -> Purchases:
    """Rows to answer. Every row is kept, whatever it lacks."""
    extras = (*settings.features.numeric, *settings.features.categorical)
    table = _read(source, settings, required, ("user_id", *BODY, *CONTEXT, *extras))
    with naming(source):
        return _purchases(table, settings)


def read_transactions(source: Path | pd.DataFrame, settings: FitSettings, by_time: bool = False) -> Reading:
    """Rows to learn from. Those that cannot serve are left out, and counted."""
    dated = by_time or settings.return_window_days > 0
    named = [*settings.features.numeric, *settings.features.categorical, *settings.columns]
    required = list(dict.fromkeys([*REQUIRED, *named, *["date"] * dated]))
    optional = [name for name in (*BODY, *CONTEXT, *BOOKKEEPING) if name not in (*required, "date")]
    table = _read(source, settings, required, optional)
    with naming(source):
        if not len(table):
            raise InputError("it has a header but no rows.")
        label = parse_labels(table.columns["fit"], settings.labels)
        day = parse_dates(table.columns["date"], settings.date_format) if dated else None
        row, left_out = _usable_rows(table, label, day, settings.return_window_days)
        if left_out:
            table = replace(table, columns={name: column.take(row) for name, column in table.columns.items()})
        purchases = _purchases(table, settings)
        SizeScales(settings.sizes).check(purchases.item, purchases.size)
    order, review = table.columns.get("order_id"), table.columns.get("review_text")
    transactions = Transactions(purchases, label[row], row, order, None if day is None else day[row], review)
    used = [header for name, header in table.headers.items() if name != "review_text"]
    ignored = [*table.ignored, *(header for header in table.headers.values() if header not in used)]
    return Reading(transactions, used, ignored, left_out)


def _usable_rows(
    table: Table, label: np.ndarray, day: np.ndarray | None, window_days: int
) -> tuple[np.ndarray, dict[str, int]]:
    reasons = {"no label": label == UNLABELLED, "label mapped to ignore": label == IGNORED}
    reasons |= {f"no {name}": table.columns[name].codes == BLANK for name in ("size", "user_id", "item_id")}
    if day is not None:
        reasons["no date"] = np.isnan(day)
        reasons["inside the return window"] = (day > np.fmax.reduce(day) - window_days) & (window_days > 0)
    usable, left_out = np.ones(len(table), bool), {}
    for reason, applies in reasons.items():
        if count := np.count_nonzero(applies & usable):
            left_out[reason] = int(count)
            usable &= ~applies
    if not usable.any():
        raise InputError(f"no row can be used ({', '.join(f'{r}: {n:,}' for r, n in left_out.items())}).")
    return np.flatnonzero(usable), left_out


def _purchases(table: Table, settings: FitSettings) -> Purchases:
    columns = table.columns
    items, sizes = columns["item_id"], columns["size"]
    customers = columns.get("user_id", Text.blank(len(table)))
    for name, ids in (("user_id", customers), ("item_id", items)):
        if len(rounded := ids.values.filter(pc.match_substring_regex(ids.values, r"^\d[.,]\d+E\+\d\d$"))):
            raise InputError(
                f"{name} holds {rounded[0].as_py()!r}: a spreadsheet has rounded the ids, which merges "
                "different ones. Export the column as text."
            )
    numbers, units = parse_body(table, settings.units)
    for name in settings.features.numeric:
        if name in columns:
            numbers[name] = columns[name].parse(partial(_parse_number, name))
    categories = {
        name: columns[name].rewritten(pc.utf8_lower(columns[name].values))
        for name in (*CONTEXT, *settings.features.categorical)
        if name in columns
    }
    return Purchases(customers, items, sizes, SizeScales(settings.sizes).places(sizes), numbers, categories, units)


def _parse_number(name: str, text: str) -> float:
    if text.casefold() in MISSING:
        return np.nan
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(f"{name} holds {text!r}, whose comma may mark decimals or thousands; use a point.")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{name} is listed as numeric, but holds {text!r}.") from None
    return number if np.isfinite(number) else np.nan
