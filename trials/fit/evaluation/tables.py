"""The tables behind the fit paper's figures, so that a report never needs the input data."""

import numpy as np
import pandas as pd

from trials.contract import Prepared
from trials.fit.data.transactions import Purchases, Transactions
from trials.fit.evaluation.metrics import average_auc
from trials.fit.paper import CLASSES, LARGE, SMALL
from trials.fit.rows import FitData, product_keys

EMBEDDED_ROWS_PER_CLASS = 150
_COUNT_EDGES = np.array([0, 1, 2, 3, 6, 11, 21, 51])
_COUNT_NAMES = ("0", "1", "2", "3–5", "6–10", "11–20", "21–50", "51+")
_NEIGHBOURS, _SNIPPET_LETTERS = 3, 160


def product_rows(purchases: Purchases) -> pd.Series:
    return pd.Series(product_keys(purchases.item.codes, purchases.place)).value_counts(sort=False)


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
    shuffled = np.random.default_rng(0).permutation(len(labels))
    return np.concatenate([shuffled[labels[shuffled] == label][:EMBEDDED_ROWS_PER_CLASS] for label in range(3)])


def neighbourhoods(transactions: Transactions, rows: np.ndarray, points: np.ndarray) -> dict[str, pd.DataFrame]:
    """Figure 3: the metric space's points, and the nearest neighbours of one row per class."""
    labels, purchases = transactions.label[rows], transactions.purchases
    lengths = np.linalg.norm(points, axis=1) + 1e-30
    found = []
    for label, centre in zip(*np.unique(labels, return_index=True), strict=True):
        distance = np.linalg.norm(points - points[centre], axis=1)
        distance[centre] = -1
        near = np.argsort(distance, kind="stable")[: _NEIGHBOURS + 1]
        texts = {"item": purchases.item, "size": purchases.size, "review": transactions.review}
        table = pd.DataFrame({key: text.take(rows[near]).to_arrow().to_pandas() for key, text in texts.items() if text})
        if "review" in table:
            table["review"] = table["review"].str.slice(0, _SNIPPET_LETTERS)
        cosine = points[near] @ points[centre] / (lengths[near] * lengths[centre])
        found.append(
            table.assign(centre=CLASSES[label], point=near, label=np.take(CLASSES, labels[near]), cosine=cosine)
        )
    embedding = pd.DataFrame({"label": np.take(CLASSES, labels), "point": list(points)})
    return {"embedding": embedding, "neighbourhoods": pd.concat(found, ignore_index=True)}
