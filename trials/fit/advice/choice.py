"""Which size to order: a conditional logit over the sizes on offer and "none of these", times the chance of a fit.

The body enters only through a level that never falls as a measure grows, and the level only through terms
that are concave in its distance from each size. A rising level then favours larger sizes over smaller ones by
more and more, so the advice is monotone in the body by construction.
"""

from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.advice import profile, systems
from trials.fit.advice.logit import Choices, Examples, calibrate, fit_calibration, fit_weights, shares
from trials.fit.advice.offers import Offers, count_sales, describe_offers
from trials.fit.advice.purchases import history_features, own_verdicts, summarise_purchases
from trials.fit.boosted.effects import total_score
from trials.fit.boosted.expected_size import body_size
from trials.fit.logistic import softmax
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import ragged

_LEARNING_ROWS = 90_000
_NEW_ITEM_SHARE = 0.3  # of those, shown again with their item hidden
_DISTANCES = 8  # the first features, whose weights are kept negative
_DISTANCE_PRIOR = -0.2
_KEPT_BEFORE = 3.0  # log odds, for a size of this very item that the customer has kept
_FIT_POWER = 12.0  # people keep what they chose, even when another size would have fitted better
_STRATA = len(profile.HISTORY_STRATA) + 1

ADVISED, UNKNOWN_ITEM, UNKNOWN_SHOPPER, ALL_RETURNED, NONE_LIKELY, UNSURE = range(6)
REASONS = (
    "",
    "unknown item",
    "nothing is known of the shopper",
    "the customer's returns rule out every size",
    "no size on offer is likely to fit",
    "the evidence is too thin to choose a size",
)
_FARTHEST = 4.0  # deviations from the shopper to the nearest size
_MOST_NONE, _LEAST_PROBABILITY = 0.75, 0.1


class Advice(NamedTuple):
    choices: Choices
    probabilities: np.ndarray  # that each choice is the size kept; a row's add up to 1 less "none of these"
    best: np.ndarray  # per row, a position among the choices
    reason: np.ndarray  # per row, why there is no advice, or ADVISED


def _features(
    model: Model, offers: Offers, lists: np.ndarray, rows: Rows, shopper: profile.Shopper, choices: Choices
) -> tuple[np.ndarray, np.ndarray]:
    """The features of each choice, and of each row's "none of these"."""
    row, entry = choices.row, choices.entry
    level, own, deviation = offers.level[entry], shopper.level[row], shopper.deviation[row]
    distances = []
    for gap in ((level - own) / deviation, (offers.suits[entry] - own) / deviation):
        distances += [np.maximum(gap, 0), np.maximum(-gap, 0), np.square(gap) / 4, np.maximum(np.abs(gap) - 1, 0)]
    of_history = history_features(model, rows.customer, choices.start, offers.size[entry], level, offers.code[entry])
    of_size = np.vstack([*distances, offers.features.take(entry, axis=1), of_history], dtype=np.float32)
    of_shopper = [np.log(shopper.deviation), np.square(shopper.level.clip(-3, 3))]
    return of_size, np.vstack([offers.none_features.take(lists, axis=1), *of_shopper], dtype=np.float32)


def _examples(known: Model, rows: Rows, body: np.ndarray, as_new: bool) -> dict[int, Examples]:
    """By stratum. An item's list is the sizes that it sold without these rows, so the size kept may be in none."""
    sold = known["sales"][0, :-1] > 0
    lengths = np.add.reduceat(sold, known["item_start"][:-1], dtype=np.int64)
    items = np.flatnonzero(lengths)
    given = np.full(len(items), UNSEEN) if as_new else items
    offers = describe_offers(
        known, given, systems.attributes_of(known, items), ragged.starts(lengths[items]), known["sizes"][sold]
    )
    stratum, found = np.where(lengths[rows.item] > 0, profile.locate(known, rows, body).stratum, -1), {}
    for index in np.unique(stratum[stratum >= 0]):
        own = rows.take(stratum == index)
        lists = np.searchsorted(items, own.item)
        choices, shopper = Choices.of(lists, offers.start), profile.locate(known, own, body[stratum == index])
        is_kept = offers.size[choices.entry] == own.size[choices.row]
        found[index + _STRATA * as_new] = Examples(
            *_features(known, offers, lists, own, shopper, choices), np.diff(choices.start), is_kept
        )
    return found


def _with_purchases(known: Model, rows: Rows, labels: np.ndarray, body: np.ndarray, customers: int) -> Model:
    return known | count_sales(known, rows, labels, body) | summarise_purchases(known, rows, labels, customers)


def fit_advice(data: FitData) -> Model:
    """Train the advice on `data.train`."""
    train, labels, body = data.train, data.labels, data.once(profile.fit_basis)[1]
    folds = list(profile.out_of_fold(data, _LEARNING_ROWS))
    model = _with_purchases(profile.whole_profile(data, folds), train, labels, body, data.customers)
    strata: list[list[Examples]] = [[] for _ in range(2 * _STRATA)]
    for known, inside, held in folds:
        known = _with_purchases(known, train.take(inside), labels[inside], body[inside], data.customers)
        kept = held[labels[held] == FIT]
        for own, as_new in ((kept, False), (kept[: int(_NEW_ITEM_SHARE * len(kept))], True)):
            for index, examples in _examples(known, train.take(own), body[own], as_new).items():
                strata[index].append(examples)

    (example,) = _examples(model, train.take(slice(1)), body[:1], as_new=False).values()
    prior = np.zeros(len(example.of_choice) + len(example.of_none))
    prior[:_DISTANCES] = _DISTANCE_PRIOR
    prior[len(example.of_choice)] = -2  # "none of these" is the exception
    joined = [Examples(*map(np.hstack, zip(*parts, strict=True))) if parts else None for parts in strata]
    model["weights"] = np.array([fit_weights(own, prior, _DISTANCES) if own else prior for own in joined], np.float32)
    model["observed"] = fit_calibration(
        [(own, weights) for own, weights in zip(joined, model["weights"], strict=True) if own]
    )
    return model


def _log_fit(model: Model, rows: Rows, gap: np.ndarray, row: np.ndarray) -> np.ndarray:
    """The log of the chance that each choice fits, by what the labels say of the item and the customer."""
    lean, misfit = total_score(model, profile.lean_effects(rows))[:, row]
    return np.log(softmax(profile.lean_odds(model, lean, misfit, gap))[FIT])


def advise(model: Model, offers: Offers, lists: np.ndarray, rows: Rows) -> Advice:
    """Advise each row, whose sizes on offer are `offers`' list `lists[row]`."""
    rows = profile.with_remembered_body(model, rows)
    choices, shopper = Choices.of(lists, offers.start), profile.locate(model, rows, body_size(model, rows))
    row, first = choices.row, choices.start[:-1]
    of_size, of_none = _features(model, offers, lists, rows, shopper, choices)
    weights = model["weights"][shopper.stratum + _STRATA * offers.is_new[lists]]
    size, verdicts = offers.size[choices.entry], own_verdicts(model, rows)[:, row]
    scores = np.einsum("fc,cf->c", of_size, weights[row, : len(of_size)]) + _KEPT_BEFORE * (size == verdicts[FIT])
    ruled_out = (size <= verdicts[SMALL]) | (size >= verdicts[LARGE])
    scores = np.where(ruled_out, -np.inf, scores)
    probabilities, none = shares(scores, np.einsum("fr,rf->r", of_none, weights[:, len(of_size) :]), choices)
    # The rule of succession: n sales of the sizes that we know leave room for one that we have not seen sold.
    most = np.where(offers.is_new[lists], 1, 1 - 1 / (model["item_counts"][:, rows.item].sum(axis=0) + 2))
    probabilities, none = calibrate(probabilities, none, choices, model["observed"], most)

    gap = offers.level[choices.entry] - shopper.level[row]
    best = ragged.argmax(scores + _FIT_POWER * _log_fit(model, rows, gap, row), choices.start)
    nearest = np.minimum.reduceat(np.where(ruled_out, np.inf, np.abs(gap)), first) / shopper.deviation
    reason = np.select(
        [
            np.logical_and.reduceat(ruled_out, first),
            (shopper.stratum == 0) & (shopper.measured == 0),
            (none > _MOST_NONE) | (nearest > _FARTHEST),
            np.maximum.reduceat(probabilities, first) < _LEAST_PROBABILITY,
        ],
        [ALL_RETURNED, UNKNOWN_SHOPPER, NONE_LIKELY, UNSURE],
        ADVISED,
    )
    return Advice(choices, probabilities, best, reason)
