"""How the size advice does on test rows, when it is trained on the training rows alone."""

import numpy as np
import pandas as pd

from trials.fit.advice import systems
from trials.fit.advice.choice import ADVISED, advise, fit_advice
from trials.fit.advice.logit import Choices
from trials.fit.advice.offers import describe_offers
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.paper import CLASSES, FIT
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import ragged

_BANDS = np.linspace(0, 1, 11)
_THRESHOLDS = np.arange(10) / 10


def held_out_advice(data: FitData, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The size advised for each row among those sold in training, and its probability; NaN for no advice."""
    model, items, known = fit_advice(data), np.arange(data.items), np.flatnonzero(rows.item != UNSEEN)
    offers = describe_offers(model, items, systems.attributes_of(model, items), data.item_start, data.product_size)
    size, probability = np.full((2, len(rows)), np.nan, np.float32)
    if len(known):
        choices, probabilities, best, reason = advise(model, offers, rows.item[known], rows.take(known))
        advised = reason == ADVISED
        size[known[advised]], probability[known[advised]] = (
            offers.size[choices.entry[best]][advised],
            probabilities[best][advised],
        )
    return size, probability


def usual_size(data: FitData, rows: Rows) -> np.ndarray:
    """Of the item's sizes, the one that the customer has bought most, or else that the item has sold most."""
    known, size = np.flatnonzero(rows.item != UNSEEN), np.full(len(rows), np.nan, np.float32)
    choices = Choices.of(rows.item[known], data.item_start)
    keys, times = np.unique(pair_keys(data.train.customer, data.train.size), return_counts=True)
    offered, sold = data.product_size[choices.entry], np.bincount(data.train.product)
    own = np.append(times, 0)[find_pairs(keys, pair_keys(rows.customer[known][choices.row], offered))]
    size[known] = offered[ragged.argmax(own + sold[choices.entry] / (sold.max() + 1), choices.start)]
    return size


def advice_tables(data: FitData, rows: Rows, labels: np.ndarray) -> dict[str, pd.DataFrame]:
    """Accuracy, coverage, calibration and a backtest. No advice, an unknown item and an unsold size are all misses."""
    (size, probability), kept = held_out_advice(data, rows), labels == FIT
    groups = {"all": kept, "known": kept & (rows.customer != UNSEEN), "new": kept & (rows.customer == UNSEEN)}
    accuracy = [
        {"adviser": name, "customers": group, "rows": own.sum(), "advised": np.isfinite(advised[own]).sum()}
        | {"right": (advised == rows.size)[own].sum(), "accuracy": (advised == rows.size)[own].mean()}
        for name, advised in (("advice", size), ("usual size", usual_size(data, rows)))
        for group, own in groups.items()
        if own.any()
    ]
    answered = pd.DataFrame({"stated": probability, "right": size == rows.size})[kept].dropna()
    coverage = [
        {"threshold": least, "rows": kept.sum(), "advised": len(own), "right": own["right"].sum()}
        for least in _THRESHOLDS
        if len(own := answered[answered["stated"] >= least])
    ]
    band = _BANDS[np.searchsorted(_BANDS[1:-1], answered["stated"], "right")]
    calibration = answered.groupby(band).agg(rows=("right", "size"), stated=("stated", "sum"), right=("right", "sum"))
    move = np.sign(size - rows.size)
    backtest = [
        {"label": name, "rows": own.sum(), "no_advice": np.isnan(move[own]).sum(), "same": (move[own] == 0).sum()}
        | {"up": (move[own] > 0).sum(), "down": (move[own] < 0).sum()}
        for index, name in enumerate(CLASSES)
        if (own := labels == index).any()
    ]
    return {
        "size_advice": pd.DataFrame(accuracy),
        "advice_coverage": pd.DataFrame(coverage),
        "advice_calibration": calibration.rename_axis("band").reset_index(),
        "advice_backtest": pd.DataFrame(backtest),
    }
