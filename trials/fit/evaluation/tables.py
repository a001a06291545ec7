"""The tables behind the fit paper's figures, so that a report never needs the input data."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from trials.contract import Analysis, Model, Prepared
from trials.fit.advice.verdicts import Verdicts
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.data.encoding import product_rows
from trials.fit.data.transactions import Transactions
from trials.fit.evaluation.advice import advice_tables
from trials.fit.evaluation.metrics import average_auc
from trials.fit.paper import CLASSES, LARGE, SMALL
from trials.fit.rows import UNSEEN, FitData, Rows

_FEWEST_TO_RANK = 30  # test rows of the rarest class
_SIZE_STEPS = 20_000
_ROUNDING = 1e-6
_WORST_ARTICLES = 10
EMBEDDED_ROWS_PER_CLASS = 150
_COUNT_EDGES = np.array([0, 1, 2, 3, 6, 11, 21, 51])
_COUNT_NAMES = ("0", "1", "2", "3–5", "6–10", "11–20", "21–50", "51+")
_NEIGHBOURS, _SNIPPET_LETTERS = 3, 160


def analyse(
    data: FitData, test: Rows, labels: np.ndarray, statistics: dict[str, float], articles: Model | None, advises: bool
) -> Analysis:
    """What the report says of a split, apart from any method. `test` may be a sample of its test rows."""
    trained_pairs = np.sort(pair_keys(data.train.customer, data.train.item))
    repeats = np.count_nonzero(find_pairs(trained_pairs, pair_keys(test.customer, test.item)) >= 0)
    notes = (
        [f"{np.mean(test.customer == UNSEEN):.0%} of test rows have a customer unseen in training."]
        if len(test)
        else []
    )
    if repeats:
        notes.append(f"{repeats:,} of {len(test):,} have a customer and item that also occur together in training.")
    tables = {"table1": pd.DataFrame([statistics])} | (advice_tables(data, test, labels) if advises else {})
    if articles:
        verdicts = Verdicts(articles).table()
        tables |= {
            "worst_articles": verdicts.head(_WORST_ARTICLES),
            "verdicts": verdicts["verdict"].value_counts().reset_index(),
        }
    return Analysis(tables, notes, too_small=bool(np.bincount(labels, minlength=3).min() < _FEWEST_TO_RANK))


def size_order(predict: Callable[[Rows], np.ndarray], rows: Rows, data: FitData) -> float:
    """The share of steps to an item's next size up that neither raise p_small nor lower p_large."""
    rows = rows.take((rows.product != UNSEEN) & (rows.product + 1 < data.item_start[rows.item + 1])).take(
        slice(_SIZE_STEPS)
    )
    up = rows.product + 1
    change = predict(replace(rows, product=up, below=up, above=up, size=data.product_size[up])) - predict(rows)
    return float(np.mean((change[SMALL] <= _ROUNDING) & (change[LARGE] >= -_ROUNDING))) if len(rows) else np.nan


def statistics(transactions: Transactions) -> dict[str, float]:
    """Table 1."""
    purchases = transactions.purchases
    customers = purchases.customer.counts()
    products = product_rows(purchases)
    shares = np.bincount(transactions.label, minlength=3) / len(purchases)
    return {
        "Transactions": len(purchases),
        "Customers": np.count_nonzero(customers),
        "Items": np.count_nonzero(purchases.item.counts()),
        "Products": len(products),
        "Fraction small": shares[SMALL],
        "Fraction large": shares[LARGE],
        "Customers with 1 transaction": np.count_nonzero(customers == 1),
        "Products with 1 transaction": np.count_nonzero(products == 1),
    }


def auc_by_history(prepared: Prepared, labels: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Figure 2b: test AUC by the number of training transactions of a row's product, or customer."""
    data: FitData = prepared.data
    records = []
    for side, size in (("product", data.products), ("customer", data.customers)):
        seen = np.bincount(getattr(data.train, side), minlength=size + 1)[getattr(prepared.test, side)]
        band = np.searchsorted(_COUNT_EDGES, seen, "right") - 1
        for index, name in enumerate(_COUNT_NAMES):
            rows = band == index
            enough = np.bincount(labels[rows], minlength=3).min() >= 5
            auc = average_auc(labels[rows], probabilities[:, rows]) if enough else np.nan
            records.append({"side": side, "transactions": name, "rows": rows.sum(), "auc": auc})
    return pd.DataFrame(records)


def embedding_sample(labels: np.ndarray) -> np.ndarray:
    """As many rows of each class, unless one has only a handful."""
    shuffled = np.random.default_rng(0).permutation(len(labels))
    counts = np.bincount(labels)
    each = min(EMBEDDED_ROWS_PER_CLASS, max(counts[counts > 0].min(), 5))
    return np.concatenate([shuffled[labels[shuffled] == label][:each] for label in range(3)])


def neighbourhoods(transactions: Transactions, rows: np.ndarray, points: np.ndarray) -> dict[str, pd.DataFrame]:
    """Figure 3: the metric space's points, and the nearest neighbours of one row per class."""
    labels, purchases = transactions.label[rows], transactions.purchases
    found = []
    for label, centre in zip(*np.unique(labels, return_index=True), strict=True):
        distance = np.linalg.norm(points - points[centre], axis=1)
        distance[centre] = -1
        near = np.argsort(distance, kind="stable")[: _NEIGHBOURS + 1]
        texts = {"item": purchases.item, "size": purchases.size, "review": transactions.review}
        table = pd.DataFrame({key: text.take(rows[near]).to_arrow().to_pandas() for key, text in texts.items() if text})
        if "review" in table:
            table["review"] = table["review"].str.slice(0, _SNIPPET_LETTERS)
        found.append(table.assign(centre=CLASSES[label], point=near, label=np.take(CLASSES, labels[near])))
    embedding = pd.DataFrame({"label": np.take(CLASSES, labels), "point": list(points)})
    return {"embedding": embedding, "neighbourhoods": pd.concat(found, ignore_index=True)}
