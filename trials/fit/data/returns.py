"""Joining a file of returns to the order lines."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from trials.errors import InputError
from trials.fit.data.labels import IGNORED, RETURNED, parse_labels
from trials.fit.data.settings import IDS, FitSettings
from trials.fit.data.vendors import VENDORS
from trials.fit.paper import FIT, LARGE, SMALL
from trials.reading.header import Schema, plain
from trials.reading.table import Table, naming, read_table
from trials.reading.text import BLANK, Text

_ALIASES = {plain(header): name for vendor in VENDORS for name, headers in vendor.returns.items() for header in headers}
_KEYS = (("sku",), ("item_id", "size"), ("item_id",))  # beside the order; the first that both files have


@dataclass(frozen=True)
class Joined:
    """What the returns say of each order line."""

    label: np.ndarray  # FIT for a line with no return
    ambiguous: np.ndarray  # the return names an item that the order holds in several sizes
    summary: dict[str, int]


def join_returns(lines: Table, settings: FitSettings) -> Joined:
    """Label each line by its return, matched on the order and the SKU or item."""
    path = Path(settings.returns or "")
    optional = ("sku", "item_id", "size", "reason")
    schema = Schema(
        ["order_id"], optional, _ALIASES | {"fit": "reason"}, settings.return_columns, IDS, key="return_columns"
    )
    returns = read_table(path, schema, settings.encoding)
    with naming(path):
        names = next(
            (
                key
                for key in _KEYS
                if all(name in lines.headers | _derived(lines) and name in returns.headers for name in key)
            ),
            None,
        )
        if names is None:
            raise InputError(
                "it shares neither `sku` nor `item_id` with the order lines, so no return can be matched. Name them "
                "in your config:\ninput:\n  columns: {sku: ...}\n  return_columns: {sku: ...}"
            )
        reason = parse_labels(returns.columns.get("reason", Text.blank(len(returns))), settings.labels, of_returns=True)
        line_keys, return_keys = _keys(lines, returns, names)
        position, distinct = pd.factorize(return_keys)
        found = pd.Index(distinct).get_indexer(line_keys)
        matched = np.zeros(len(distinct) + 1, bool)
        matched[found] = True
        _refuse_many_unmatched(
            returns, names, ~matched[position], (~matched[:-1]).mean() if len(distinct) else 0, settings
        )

    label = np.append(_one_label_each(reason, position, len(distinct)), np.int8(FIT))[found]
    ambiguous = np.zeros(len(lines), bool)
    if names == ("item_id",):
        sizes = pd.Series(lines.columns["size"].codes[found >= 0]).groupby(found[found >= 0]).transform("nunique")
        ambiguous[found >= 0] = sizes > 1
    counts = {
        "listed": len(returns),
        "listed again": len(returns) - len(distinct),
        "matching no line": (~matched[:-1]).sum(),
    }
    return Joined(label, ambiguous, {name: int(count) for name, count in counts.items()})


def _derived(lines: Table) -> dict[str, str]:
    """The columns that were taken from the lines' names."""
    return dict.fromkeys(("item_id", "size"), "") if "line_name" in lines.headers else {}


def _comparable(name: str, column: Text) -> Text:
    """#1001 is order 1001, and a SKU or a size is the same in any letter case."""
    if name == "order_id":
        return (
            column.rewritten(pc.utf8_ltrim(column.values, "#"))
            if pc.any(pc.starts_with(column.values, "#")).as_py()
            else column
        )
    return column if name == "item_id" else column.rewritten(pc.utf8_lower(column.values))


def _keys(lines: Table, returns: Table, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """An integer for each line and each return, equal where they match. A blank matches nothing."""
    line_keys, return_keys = np.zeros(len(lines), np.int64), np.zeros(len(returns), np.int64)
    blank = np.zeros(len(lines), bool)
    for name in ("order_id", *names):
        ours, theirs = (_comparable(name, table.columns[name]) for table in (lines, returns))
        codes = ours.ids_in(theirs.values)  # the returns are fewer, so their values are the ones that are hashed
        blank |= codes == BLANK
        line_keys = line_keys * (len(theirs.values) + 1) + codes + 1
        return_keys = return_keys * (len(theirs.values) + 1) + theirs.codes + 1
    return np.where(blank, -1, line_keys), return_keys


def _one_label_each(reason: np.ndarray, position: np.ndarray, count: int) -> np.ndarray:
    """One label per return, however often it is listed. A direction outranks another reason, unless both are given."""
    says = {label: np.bincount(position[reason == label], minlength=count) > 0 for label in (SMALL, LARGE, IGNORED)}
    conditions = [says[SMALL] & says[LARGE], says[SMALL], says[LARGE], says[IGNORED]]
    return np.select(conditions, [RETURNED, SMALL, LARGE, IGNORED], RETURNED).astype(np.int8)


def _refuse_many_unmatched(
    returns: Table, names: tuple[str, ...], unmatched: np.ndarray, share: float, settings: FitSettings
) -> None:
    if share > settings.unmatched_returns:
        first = np.flatnonzero(unmatched)[:1]
        example = ", ".join(
            f"{name} {returns.columns[name].take(first).to_arrow()[0].as_py()!r}" for name in ("order_id", *names)
        )
        raise InputError(
            f"{share:.0%} of the returns match no order line, such as the one with {example}. Their lines would "
            "count as kept. Check that both files spell these alike, and cover the same dates. If the returns "
            f"only reach further back, add to your config:\ninput:\n  unmatched_returns: {min(share + 0.01, 1):.2f}"
        )
