"""Which size to order: a conditional logit over the item's sizes, trained on the sizes that fitted.

The body enters only through a level that never falls as a measure grows, and the level only through
distances to the sizes, whose weights are kept negative. A rising level then favours larger sizes over
smaller ones by more and more, so the advice is monotone in the body by construction.
"""

from dataclasses import dataclass, replace

import numpy as np

from trials.contract import Model
from trials.fit.boosted.expected_size import body_size, fit_body_size, fit_offsets, shrunk_mean
from trials.fit.boosted.history import find_pairs, mean_by, pair_keys
from trials.fit.factorization.projection import project
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import lanes, ragged

_HISTORY_STRATA = np.array([1, 2, 4])  # customers with 0, 1, 2-3 and more purchases get their own weights
_BODY_DISTANCES = 4  # the first features
_TRAINING_ROWS = 80_000


@dataclass(frozen=True)
class Choices:
    """Every known size of each row's item, row after row."""

    row: np.ndarray
    product: np.ndarray
    start: np.ndarray  # of each row's run

    @classmethod
    def of(cls, items: np.ndarray, item_start: np.ndarray) -> "Choices":
        start, product = ragged.select(item_start, items)
        return cls(ragged.owners(start), product.astype(np.int32), start)


def _profile(rows: Rows, labels: np.ndarray, body: np.ndarray, data: FitData) -> Model:
    steps = np.diff(data.product_size)
    step = np.median(steps[steps > 0]) if (steps > 0).any() else 1
    wanted = (rows.size + step / 2 * (FIT - labels)).astype(np.float32)
    profile = fit_offsets(rows, wanted - body, data) | {"item_start": data.item_start, "sizes": data.product_size}
    profile["bought"] = np.bincount(rows.customer, minlength=data.customers + 1).astype(np.int32)
    profile["usual"] = mean_by(rows.customer, wanted - profile["item_offset"][rows.item], data.customers)
    kept = labels == FIT

    # Whom each size suits. Catalogue sizes are unevenly spaced, so follow the buyers who kept it.
    item_of = ragged.owners(data.item_start)
    size_of = np.unique(data.product_size, return_inverse=True)[1]
    nominal = data.product_size - profile["item_offset"][item_of]
    level, product = (body + profile["customer_offset"][rows.customer])[kept], rows.product[kept]
    suits = lanes.zeros(data.products, 1)
    suits[:, 0] = nominal
    for group, prior in ((size_of, 5), (item_of, 2), (np.arange(data.products), 5)):
        suits[:, 0] += shrunk_mean(group[product], level - suits[product, 0], data.products, prior)[group]
    project(suits, data.item_start)
    profile["levels"] = np.stack([nominal, suits[:, 0]])

    bought, bought_and_kept = (np.bincount(ids, minlength=data.products) for ids in (rows.product, product))
    smallest = np.append(True, np.diff(item_of) > 0)
    log_step = np.log(np.where(smallest, step, np.append(step, steps)) + 1e-6)
    size_popularity = (np.bincount(size_of, bought) / np.bincount(size_of))[size_of]
    popularity = np.log([bought + 0.5, bought_and_kept + 0.5, size_popularity + 0.1])
    neighbours = [smallest, np.roll(smallest, -1), log_step, np.roll(log_step, -1)]
    profile["of_product"] = np.vstack([popularity, bought == 0, *neighbours], dtype=np.float32)

    keys, pair = np.unique(pair_keys(rows.customer, rows.size), return_inverse=True)
    counts = [np.bincount(pair, weights, len(keys) + 1) for weights in (kept, labels == SMALL, labels == LARGE)]
    profile["pairs.size"], profile["pair_rows"] = keys, np.array(counts, np.float32)
    keys, pair = np.unique(pair_keys(rows.customer, rows.item), return_inverse=True)
    profile["pairs.item"], profile["verdicts"] = keys, np.full((3, len(keys) + 1), np.nan, np.float32)
    for label, keep in ((SMALL, np.fmax), (FIT, np.fmax), (LARGE, np.fmin)):
        keep.at(profile["verdicts"][label], pair[labels == label], rows.size[labels == label])
    return profile


def _verdicts(model: Model, rows: Rows) -> np.ndarray:
    """The customer's own word on this item: the largest size found small, kept, and the smallest found large."""
    return model["verdicts"][:, find_pairs(model["pairs.item"], pair_keys(rows.customer, rows.item))]


def _pair_rows(model: Model, rows: Rows, choices: Choices) -> np.ndarray:
    keys = pair_keys(rows.customer[choices.row], model["sizes"][choices.product])
    return model["pair_rows"].take(find_pairs(model["pairs.size"], keys), axis=1)


def _features(model: Model, rows: Rows, body: np.ndarray, choices: Choices) -> np.ndarray:
    row, product, spread = choices.row, choices.product, model["size_spread"]
    levels = model["levels"].take(product, axis=1)
    from_body = (levels - (body + model["customer_offset"][rows.customer])[row]) / spread
    from_usual = np.nan_to_num((levels - model["usual"][rows.customer][row]) / spread)
    pair_rows, bought = _pair_rows(model, rows, choices), model["bought"][rows.customer][row]
    kept_before = model["sizes"][product] == _verdicts(model, rows)[FIT][row]
    return np.vstack(
        [
            np.abs(from_body), np.square(from_body), np.log1p(np.abs(from_usual)), levels / spread,
            model["of_product"].take(product, axis=1),
            np.log1p(pair_rows), pair_rows[0] > 0, pair_rows[0] / (bought + 1), kept_before,
        ],
        dtype=np.float32,
    )  # fmt: skip


def _stratum(model: Model, rows: Rows) -> np.ndarray:
    return np.searchsorted(_HISTORY_STRATA, model["bought"][rows.customer], "right")


def _fit_weights(features: np.ndarray, choices: Choices, chosen: np.ndarray, prior: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize  # slow to import, and only training needs it

    features = features - features[:, chosen].take(choices.row, axis=1)  # the chosen size then scores 0
    scale = features.std(axis=1) + 1e-3
    features /= scale[:, None]

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = ragged.softmax(scaled.astype(np.float32) @ features, choices.start)
        pull = scaled / scale - prior
        value = -np.log(probabilities[chosen] + 1e-30).sum(dtype=np.float64) + pull @ pull / 2
        return value / len(chosen), (features @ probabilities + pull / scale) / len(chosen)

    bounds = [(None, 0 if index < _BODY_DISTANCES else None) for index in range(len(prior))]
    return minimize(loss, prior * scale, jac=True, bounds=bounds, options={"maxiter": 60, "ftol": 1e-6}).x / scale


def _on_log_scale(data: FitData) -> FitData:
    """People differ more, in size units, at the large end of a scale."""
    least = data.product_size.min()
    origin = least - max(np.median(data.train.size) - least, 1)
    train = replace(data.train, size=np.log(data.train.size - origin))
    return replace(data, train=train, product_size=np.log(data.product_size - origin))


def fit_advice(data: FitData) -> Model:
    data = _on_log_scale(data)
    train, labels = data.train, data.labels
    model = fit_body_size(data)
    body = body_size(model, train)
    strata: list[list[tuple[np.ndarray, Rows]]] = [[] for _ in range(len(_HISTORY_STRATA) + 1)]
    learned_from = 0
    for fold in np.unique(data.folds):  # features come from the other folds, as a new order's would
        inside = data.folds != fold
        known = model | _profile(train.take(inside), labels[inside], body[inside], data)
        held = np.flatnonzero(~inside & (labels == FIT))[:_TRAINING_ROWS]
        stratum = _stratum(known, train.take(held))
        for index in np.unique(stratum):
            own = held[stratum == index]
            rows = train.take(own)
            strata[index].append((_features(known, rows, body[own], Choices.of(rows.item, data.item_start)), rows))
        if (learned_from := learned_from + len(held)) >= _TRAINING_ROWS:
            break

    model |= _profile(train, labels, body, data)
    prior = np.zeros(len(_features(model, train.take(slice(1)), body[:1], Choices.of(train.item[:1], data.item_start))))
    prior[:_BODY_DISTANCES] = -0.3
    model["weights"] = np.tile(prior, (len(strata), 1))
    for index, parts in enumerate(strata):
        if parts:
            item, product = (np.concatenate([getattr(rows, name) for _, rows in parts]) for name in ("item", "product"))
            choices = Choices.of(item, data.item_start)
            chosen = choices.start[:-1] + product - data.item_start[item]
            model["weights"][index] = _fit_weights(np.hstack([part for part, _ in parts]), choices, chosen, prior)
    return model | {f"body.{name}": mean_by(train.customer, own, data.customers) for name, own in train.numbers.items()}


def advise(model: Model, rows: Rows) -> tuple[Choices, np.ndarray]:
    """The probability that each size is the one to keep. Every row's item must be known."""
    remembered = {
        name: np.where(np.isnan(given), model[f"body.{name}"][rows.customer], given)
        for name, given in rows.numbers.items()
    }
    choices = Choices.of(rows.item, model["item_start"])
    features = _features(model, rows, body_size(model, replace(rows, numbers=remembered)), choices)
    scores = np.einsum("fc,cf->c", features, model["weights"][_stratum(model, rows)[choices.row]])

    too_small, _, too_large = _verdicts(model, rows)[:, choices.row]
    size = model["sizes"][choices.product]
    # A size that was returned is ruled out, and those beyond it more so; the least bad ones remain.
    objections = np.sum([size <= too_small, size < too_small, size >= too_large, size > too_large], axis=0)
    allowed = objections == np.minimum.reduceat(objections, choices.start[:-1])[choices.row]
    return choices, ragged.softmax(np.where(allowed, scores, -np.inf), choices.start)


def held_out_accuracy(model: Model, rows: Rows) -> dict[str, np.ndarray]:
    """Whether the first choice is the size kept, for our advice and for the customer's usual size."""
    known = rows.item != UNSEEN
    answered = rows.take(known)
    choices, probabilities = advise(model, answered)
    popularity = np.exp(model["of_product"][0][choices.product])
    usual = _pair_rows(model, answered, choices).sum(axis=0) + popularity / (popularity.max(initial=0) + 1)
    hits = {}
    for name, scores in (("advice", probabilities), ("usual size", usual)):
        hits[name] = np.zeros(len(rows), bool)  # an unknown item or size is a miss
        hits[name][known] = choices.product[ragged.argmax(scores, choices.start)] == answered.product
    return hits
