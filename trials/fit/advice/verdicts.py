"""Which articles run small or large: a beta-binomial test of each item against the shop, after SizeFlags (2021)."""

import numpy as np
import pandas as pd

from trials.contract import Model
from trials.fit.data.labels import RETURNED
from trials.fit.data.transactions import Transactions
from trials.fit.paper import FIT, LARGE, SMALL
from trials.reading.text import pack, unpack

_TIMES_THE_SHOP, _SURE = 1.5, 0.9  # an item is flagged if we are this sure that its share is that much higher
_INTERVAL = 0.9
_SURELY_NOT = 0.75
_ENOUGH_MISFITS = 8  # expected at the shop's rate, for an item that is not flagged to count as true to size
_FEWEST_MISFITS = 1
_TELL_SHOPPERS = {
    "runs small": "This item runs small. Consider a size up.",
    "runs large": "This item runs large. Consider a size down.",
    "inconsistent": "Fit varies on this item. Check its measurements.",
    "true to size": "This item is true to size.",
    "too few": None,
}
FLAGS = tuple(_TELL_SHOPPERS)[:3]


def count_articles(transactions: Transactions) -> Model:
    """Each item's rows by label, and the same with each customer's repeats counted once."""
    purchases, label = transactions.purchases, transactions.label
    item, items = purchases.item.codes, len(purchases.item.values)
    first = ~pd.Series(purchases.pair * (RETURNED + 1) + label).duplicated().to_numpy()
    counts, distinct = (
        np.bincount(label[own].astype(np.int64) * items + item[own], minlength=(RETURNED + 1) * items).reshape(
            -1, items
        )
        for own in (slice(None), first)
    )
    sold = np.flatnonzero(counts.any(axis=0))
    return {"counts": counts[:, sold], "distinct": distinct[:, sold]} | pack("items", purchases.item.values.take(sold))


def _posterior(hits: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The beta distribution of each item's share, under a prior fitted to all items; and the shop's share."""
    from scipy.optimize import minimize
    from scipy.special import betaln

    share = (hits.sum() + 0.5) / (rows.sum() + 1)
    (seen, of), items = np.unique(np.stack([hits, rows]), axis=1, return_counts=True)

    def loss(logs: np.ndarray) -> float:
        a, b = np.exp(logs)
        return -items @ (betaln(seen + a, of - seen + b) - betaln(a, b))

    a, b = np.exp(minimize(loss, np.log([10 * share, 10 * (1 - share)]), bounds=[(-2, 9)] * 2).x)
    return hits + a, rows - hits + b, share


class Verdicts:
    """Judges the articles that `count_articles` counted."""

    def __init__(self, model: Model, settings: object = None) -> None:
        self.model = model

    def table(self) -> pd.DataFrame:
        """One row per item, worst first."""
        from scipy.special import betaincc, betaincinv

        counts, distinct = self.model["counts"], self.model["distinct"]
        table = pd.DataFrame({"item_id": unpack(self.model, "items").to_pandas(), "rows": counts.sum(axis=0)})
        table = table.assign(small=counts[SMALL], fit=counts[FIT], large=counts[LARGE], returned=counts[RETURNED])
        rows, high, shares, excess = distinct.sum(axis=0), {}, {}, {}
        for name, hits in (("small", distinct[SMALL]), ("large", distinct[LARGE]), ("not_kept", rows - distinct[FIT])):
            a, b, shares[name] = _posterior(hits, rows)
            high[name] = betaincc(a, b, min(_TIMES_THE_SHOP * shares[name], (1 + shares[name]) / 2)) * (hits > 0)
            low, top = (betaincinv(a, b, (1 + side * _INTERVAL) / 2) for side in (-1, 1))
            table[[f"{name}_share", f"{name}_low", f"{name}_high"]] = np.column_stack([a / (a + b), low, top]).round(4)
            excess[name] = low - shares[name]
        small, large = high["small"] >= _SURE, high["large"] >= _SURE
        expected = rows * (shares["small"] + shares["large"])
        surely_neither = (np.maximum(high["small"], high["large"]) <= 1 - _SURELY_NOT) & (expected >= _FEWEST_MISFITS)
        conditions = [small & large, small, large, surely_neither | (expected >= _ENOUGH_MISFITS)]
        verdict = np.select(conditions, ["inconsistent", "runs small", "runs large", "true to size"], "too few")
        table.insert(6, "verdict", verdict)
        table.insert(7, "tell_shoppers", table["verdict"].map(_TELL_SHOPPERS).astype("str"))
        badness = np.where(small | large, 2 + np.maximum(excess["small"], excess["large"]), excess["not_kept"])
        return table.iloc[np.argsort(-badness, kind="stable")].reset_index(drop=True)
