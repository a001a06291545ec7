"""What was read, as the summary and the notes that a run prints and keeps."""

import numpy as np

from trials.contract import Dataset
from trials.errors import InputError
from trials.fit.data import published
from trials.fit.data.encoding import product_rows
from trials.fit.data.labels import RETURNED
from trials.fit.data.scales import MAX_SIZES_PER_ITEM
from trials.fit.data.splits import FEWEST_ROWS
from trials.fit.data.transactions import Reading, Transactions
from trials.fit.paper import CLASSES, LARGE, SMALL
from trials.reading.table import fingerprint
from trials.reading.text import Text


def lacks_directions(transactions: Transactions) -> bool:
    """Whether there are returns, but too few that say small, or large, to learn and score the three classes."""
    counts = np.bincount(transactions.label, minlength=RETURNED + 1)
    return bool(counts[RETURNED] and counts[[SMALL, LARGE]].min() < 5 * FEWEST_ROWS)


def describe(name: str, reading: Reading) -> Dataset:
    rows = reading.transactions
    purchases, counts = rows.purchases, np.bincount(rows.label, minlength=RETURNED + 1)
    sizes_per_item = np.bincount(product_rows(purchases).index.to_numpy() >> 32)
    if sizes_per_item.max() > MAX_SIZES_PER_ITEM:
        item = purchases.item.values[sizes_per_item.argmax()].as_py()
        raise InputError(f"item {item!r} has {sizes_per_item.max():,} sizes; the limit is {MAX_SIZES_PER_ITEM}.")
    shares = dict(zip((*CLASSES, "returned"), (counts / counts.sum()).round(4).tolist(), strict=True))
    summary = {
        "rows": len(purchases),
        "customers": int(np.count_nonzero(purchases.customer.counts())),
        "items": int(np.count_nonzero(sizes_per_item)),
        "class shares": {label: share for label, share in shares.items() if label in CLASSES or counts[RETURNED]},
        **reading.summary,
        "left out": reading.left_out,
        "columns used": reading.used,
        "columns ignored": reading.ignored,
    }
    yardstick = fingerprint([purchases.customer, purchases.item, rows.label, rows.row])
    others = [purchases.place, rows.order, rows.day, *purchases.numbers.values(), *purchases.categories.values()]
    identity = fingerprint([Text.of([yardstick]), *(column for column in others if column is not None)])
    paper_name = published.recognise(rows, len(purchases) + sum(reading.left_out.values()))
    return Dataset(
        name, rows, identity, yardstick, summary, [*reading.notes, *_notes(rows, counts, sizes_per_item)], paper_name
    )


def _notes(rows: Transactions, counts: np.ndarray, sizes_per_item: np.ndarray) -> list[str]:
    notes = []
    if np.count_nonzero(sizes_per_item == 1) > 0.9 * np.count_nonzero(sizes_per_item):
        notes.append(
            "Nearly every item has one size, so item_id seems to hold a per-size code (a SKU). "
            "Use the code that all sizes of a garment share, or no sizes can be compared."
        )
    if unread := [name for name, values in rows.purchases.numbers.items() if np.isnan(values).all()]:
        notes.append(f"No usable value was found for {', '.join(unread)}; check the spelling and the unit.")
    if lacks_directions(rows):
        notes.append(
            "There is no leaderboard: it ranks methods by how well they tell small from large, and only "
            f"{counts[SMALL]:,} "
            f"returns are known to be too small and {counts[LARGE]:,} too large. The size advice learns from what "
            "was kept."
        )
    elif counts[RETURNED]:
        notes.append(
            f"{counts[RETURNED]:,} returns have no direction, and no method learns from them. So p_small, p_fit and "
            "p_large are shares of the orders that were kept or returned with a direction; p_fit is not the "
            "chance of keeping."
        )
    return notes
