"""From a shop's files to typed transactions. `tune`, `predict` and `recommend` all read through here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from trials.errors import InputError, some
from trials.fit.data.body import parse_body
from trials.fit.data.catalogue import Catalogue
from trials.fit.data.dates import parse_dates
from trials.fit.data.labels import IGNORED, RETURNED, UNLABELLED, infer_directions, parse_labels
from trials.fit.data.order_lines import matches, read_order_lines
from trials.fit.data.returns import join_returns
from trials.fit.data.scales import Scales, how_to_order
from trials.fit.data.settings import BODY, BOOKKEEPING, CONTEXT, REQUIRED, FitSettings
from trials.fit.data.vendors import Vendor
from trials.fit.paper import FIT
from trials.reading.table import Table, naming
from trials.reading.text import BLANK, MISSING, Text

SIZE_SCALE = "size scale"  # a category, in shops that have several
_RETURN_WINDOW_DAYS = 30
_MOST_UNORDERED = 0.05  # of the rows


@dataclass(frozen=True)
class Purchases:
    """All that is known before the purchase, and so all that a model may see."""

    customer: Text
    item: Text
    size: Text
    scale: Text  # of the item's sizes
    place: np.ndarray  # of the size, on that scale
    numbers: dict[str, np.ndarray]
    categories: dict[str, Text]
    units: dict[str, str]  # of bare body measures
    notes: list[str]  # on values that could not be read

    def __len__(self) -> int:
        return len(self.item)

    @property
    def pair(self) -> np.ndarray:
        """A number for each row's customer and item."""
        return self.customer.codes.astype(np.int64) * len(self.item.values) + self.item.codes


@dataclass(frozen=True)
class Transactions:
    """Purchases, and what became of them."""

    purchases: Purchases
    label: np.ndarray  # a class, or RETURNED
    row: np.ndarray  # position among the file's data rows
    order: Text | None = None
    day: np.ndarray | None = None
    review: Text | None = None
    direction_from: np.ndarray | None = None  # the kept row that gave a return its direction, or -1
    catalogue: Catalogue | None = None


@dataclass(frozen=True)
class Reading:
    """Transactions, and an account of how they were read."""

    transactions: Transactions
    used: list[str]
    ignored: list[str]
    left_out: dict[str, int]  # reason -> rows
    summary: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_purchases(
    source: Path | pd.DataFrame, settings: FitSettings, required: Sequence[str], categories: Sequence[str] = ()
) -> tuple[Purchases, pd.DataFrame]:
    """Rows to answer, and the input as it was given. Every row is kept, whatever it lacks.

    Only a model knows each item's scale, so `scale` and `place` are left blank.
    """
    extras = (*settings.features.numeric, *settings.features.categorical, *categories)
    optional = [name for name in dict.fromkeys(("user_id", *BODY, *CONTEXT, *extras)) if name not in required]
    table, _ = read_order_lines(source, settings.model_copy(update={"exclude": {}}), required, optional, carry=True)
    with naming(source):
        purchases = _purchases(
            table, settings, Text.blank(len(table)), np.full(len(table), np.nan, np.float32), categories
        )
    return purchases, table.whole()


def read_transactions(source: Path | pd.DataFrame, settings: FitSettings, by_time: bool = False) -> Reading:
    """Rows to learn from. Those that cannot serve are left out, and counted."""
    table, vendor = read_order_lines(source, settings, *_columns_to_read(settings, by_time))
    catalogue = Catalogue.read(settings)
    summary: dict[str, Any] = {}
    notes: list[str] = []
    if not len(table):
        with naming(source):
            raise InputError("it has a header but no rows.")
    joined = join_returns(table, settings) if settings.returns else None
    with naming(source):
        reasons = _excluded(table, settings, vendor)
        if joined:
            label, summary["returns"] = joined.label, joined.summary
            reasons |= {"not about size": label == IGNORED, "unclear which size was returned": joined.ambiguous}
            for refunded in matches(table, vendor.refunded if vendor else {}).values():
                reasons["refunded with no return listed"] = refunded & (label == FIT)
        else:
            label = _own_labels(table, settings, reasons)
            reasons |= {"no label": label == UNLABELLED, "label mapped to ignore": label == IGNORED}
        reasons |= {f"no {name}": table.columns[name].codes == BLANK for name in ("size", "user_id", "item_id")}
        day = _apply_window(table, settings, by_time, reasons, notes)
        usable, left_out = _usable_rows(len(table), reasons)
        scale = _order_sizes(table, usable, settings, catalogue, left_out, notes)

        row = np.flatnonzero(usable)
        if left_out:
            table, scale = (
                replace(table, columns={name: own.take(row) for name, own in table.columns.items()}),
                scale.take(row),
            )
        purchases = _purchases(table, settings, scale, Scales(settings).places(scale, table.columns["size"]))
    purchases = with_attributes(purchases, catalogue, bool(np.count_nonzero(scale.counts()) > 1))
    label, direction_from = label[row], None
    if (label == RETURNED).any():
        label, direction_from = infer_directions(label, purchases.pair, purchases.place)
        summary["returns given a direction by a kept size"] = int(np.count_nonzero(direction_from >= 0))
        summary["returns with no direction"] = int(np.count_nonzero(label == RETURNED))
    if catalogue:
        summary["catalogue"] = {"items": len(catalogue.item.values), "attributes": list(catalogue.attributes)}
    order, review = table.columns.get("order_id"), table.columns.get("review_text")
    transactions = Transactions(
        purchases, label, row, order, None if day is None else day[row], review, direction_from, catalogue
    )
    used = list(dict.fromkeys(header for name, header in table.headers.items() if name != "review_text"))
    ignored = [*table.ignored, *(header for header in table.headers.values() if header not in used)]
    return Reading(transactions, used, ignored, left_out, summary, [*notes, *purchases.notes])


def with_attributes(purchases: Purchases, catalogue: Catalogue | None, several_scales: bool) -> Purchases:
    """With the catalogue's attributes, and the size scale, as categories. A row's own value comes first."""
    categories = dict(purchases.categories)
    for name in catalogue.attributes if catalogue else ():
        assert catalogue
        listed = catalogue.describe(purchases.item, name)
        categories[name] = categories[name].or_else(listed) if name in categories else listed
    if several_scales:
        categories[SIZE_SCALE] = purchases.scale
    return replace(purchases, categories=categories)


def _columns_to_read(settings: FitSettings, by_time: bool) -> tuple[list[str], list[str]]:
    """The required and the optional ones. Dates are read only where they matter."""
    named = [*settings.features.numeric, *settings.features.categorical]
    named += [name for name, header in settings.columns.items() if header]
    named += [f"@{header}" for header in settings.exclude]
    required = [name for name in REQUIRED if name != "fit"] + ["order_id" if settings.returns else "fit"]
    if by_time or settings.return_window_days:
        required.append("date")
    required = list(dict.fromkeys([*required, *named]))
    unwanted = () if settings.returns else ("date", "sku")
    return required, [name for name in (*BODY, *CONTEXT, *BOOKKEEPING) if name not in (*required, *unwanted)]


def _excluded(table: Table, settings: FitSettings, vendor: Vendor | None) -> dict[str, np.ndarray]:
    reasons = {f"excluded by {header}": rows for header, rows in matches(table, settings.exclude).items()}
    if cancelled := list(matches(table, vendor.cancelled if vendor else {}).values()):
        reasons["cancelled"] = np.logical_or.reduce(cancelled)
    return reasons


def _own_labels(table: Table, settings: FitSettings, excluded: dict[str, np.ndarray]) -> np.ndarray:
    """The labels in the `fit` column. What an excluded line says there does not matter."""
    label, rows = np.full(len(table), UNLABELLED, np.int8), np.flatnonzero(_usable_rows(len(table), excluded)[0])
    label[rows] = parse_labels(table.columns["fit"].take(rows), settings.labels)
    return label


def _apply_window(
    table: Table, settings: FitSettings, by_time: bool, reasons: dict[str, np.ndarray], notes: list[str]
) -> np.ndarray | None:
    """Each row's day, if it matters. Adds the rows that have none, or may yet be returned, to `reasons`."""
    window = settings.return_window_days
    if window is None and settings.returns:
        window = _RETURN_WINDOW_DAYS if "date" in table.columns else None
        if window is None:
            notes.append("The order lines have no date, so the newest count as kept though they may yet be returned.")
    if not (by_time or window):
        return None
    day = parse_dates(table.columns["date"], settings.date_format)
    reasons["no date"] = np.isnan(day)
    if window:
        reasons["inside the return window"] = day > np.fmax.reduce(day) - window
    return day


def _usable_rows(rows: int, reasons: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, int]]:
    """The rows to which no reason applies, and the count of the others by the first that does."""
    usable, left_out = np.ones(rows, bool), {}
    for reason, applies in reasons.items():
        if count := np.count_nonzero(applies & usable):
            left_out[reason] = int(count)
            usable &= ~applies
    if not usable.any():
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
        hint = " input.return_window_days sets the window." if "inside the return window" in left_out else ""
        raise InputError(f"no row can be used ({counts}).{hint}")
    return usable, left_out


def _order_sizes(
    table: Table, usable: np.ndarray, settings: FitSettings, catalogue: Catalogue | None, left_out: dict[str, int],
    notes: list[str],
) -> Text:  # fmt: skip
    """The scale of each row's item. Items whose sizes have no sure order are taken out of `usable`, if they are few."""
    every_item = table.columns["item_id"]
    items, sizes = every_item.take(usable), table.columns["size"].take(usable)
    if catalogue:  # sizes that were never sold show an item's scale too
        listed = Text(catalogue.item.ids_in(items.values), items.values)
        items = Text(np.append(items.codes, listed.codes), items.values)
        sizes = sizes.followed_by(catalogue.size)
    scale = Scales(settings).of_items(items, sizes).at(every_item.codes)
    unordered = usable & (scale.codes == BLANK)
    if count := int(np.count_nonzero(unordered)):
        rows = np.isin(items.codes, np.unique(every_item.codes[unordered]))
        pairs = pd.DataFrame({"item": items.take(rows).to_arrow(), "size": sizes.take(rows).to_arrow()}, dtype="str")
        by_item = pairs.drop_duplicates().groupby("item", sort=False)["size"].agg(list).to_dict()
        problem = f"{len(by_item):,} items, with {count / usable.sum():.1%} of the rows, have sizes with no sure order"
        if count >= _MOST_UNORDERED * usable.sum():
            raise InputError(f"{problem}: they are unknown, or from different scales. {how_to_order(by_item)}")
        notes.append(f"{problem}, and are left out: {some(by_item, 20)}. input.sizes can give them one.")
        left_out["sizes with no sure order"] = count
        usable &= ~unordered
    return scale


def _purchases(
    table: Table, settings: FitSettings, scale: Text, place: np.ndarray, attributes: Sequence[str] = ()
) -> Purchases:
    columns = table.columns
    numbers, units, notes = parse_body(table, settings.units)
    for name in settings.features.numeric:
        if name in columns:
            numbers[name] = columns[name].parse(partial(_parse_number, name))
    categories = {
        name: columns[name].rewritten(pc.utf8_lower(columns[name].values))
        for name in (*CONTEXT, *settings.features.categorical, *attributes)
        if name in columns
    }
    customers = columns.get("user_id", Text.blank(len(table)))
    return Purchases(customers, columns["item_id"], columns["size"], scale, place, numbers, categories, units, notes)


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
