"""What some training rows say of each item and customer. `ordered` and the size advice both rest on it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.advice import systems
from trials.fit.boosted.effects import Effect, Runs, sweep, to_odds
from trials.fit.boosted.expected_size import body_size, shrunk_mean
from trials.fit.boosted.history import mean_by
from trials.fit.data.body import GROWS_WITH_SIZE
from trials.fit.data.splits import FOLDS
from trials.fit.method import label_counts
from trials.fit.paper import FIT
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import ragged

HISTORY_STRATA = np.array([1, 2, 4])  # customers with 0, 1, 2-3 and more purchases
_ITEM_PRIOR, _ATTRIBUTE_PRIOR, _CUSTOMER_PRIOR = 4.0, 30.0, 1.2  # rows' worth of pull towards no offset
_LABEL_STEP = 0.15  # how far a "small" puts the size that was wanted above the size bought, in levels
_LEAN_L2 = {
    "item": (3, 8),
    "by_level": (15, 40),
    "customer": (3, 5),
    "category": (20, 40),
    "shop": (0.1, 0.1),
    "gap": (1, 1e9),
}  # lean, misfit
_SWEEPS = 4
_FOLD_GROUPS = 5


class Shopper(NamedTuple):
    """Where each row's shopper stands."""

    level: np.ndarray
    deviation: np.ndarray  # how far such a shopper's purchases typically lie from `level`
    stratum: np.ndarray  # by the length of their history
    measured: np.ndarray


def fit_basis(data: FitData) -> tuple[Model, np.ndarray]:
    """What needs no labels, and the level that the body suggests for each training row."""
    model = systems.fit_systems(data)
    return model, body_size(model, data.train)


def fit_profile(basis: Model, rows: Rows, labels: np.ndarray, body: np.ndarray, data: FitData) -> Model:
    """Tables from these rows alone, with `basis`."""
    first_level = systems.product_levels(basis, basis["membership"])
    shopper = body + systems.offset_from_other_rows(rows.customer, first_level[rows.product] - body)
    model = basis | {"membership": systems.find_membership(basis, rows, shopper)}
    level = systems.product_levels(model, model["membership"])[rows.product]
    wanted = level + np.float32(_LABEL_STEP) * (FIT - labels)
    model |= _fit_offsets(model, rows, wanted - body, data)
    own_level = wanted - model["item_offset"][rows.item]
    model["usual_level"] = mean_by(rows.customer, own_level, data.customers)
    model["item_counts"] = label_counts(rows.item, labels, data.items).astype(np.float32)
    model["customer_counts"] = label_counts(rows.customer, labels, data.customers).astype(np.float32)
    shopper = body + systems.offset_from_other_rows(rows.customer, own_level - body)
    return model | _fit_leans(rows, labels, shopper, level - model["item_offset"][rows.item] - shopper, data)


def _fit_offsets(model: Model, rows: Rows, residual: np.ndarray, data: FitData) -> Model:
    """Explain how far sizes lie above the body's by an offset per attribute, per item and per customer."""
    found, customer = {}, np.zeros(data.customers + 1, np.float32)
    for _ in range(3):
        left, item = residual - customer[rows.customer], np.zeros(data.items + 1, np.float32)
        for name, codes in systems.attributes_of(model, np.arange(data.items + 1)).items():
            own = codes[rows.item]
            given = own != UNSEEN
            found[f"offset_by.{name}"] = shrunk_mean(
                own[given], (left - item[rows.item])[given], codes.max() + 1, _ATTRIBUTE_PRIOR
            )
            item += found[f"offset_by.{name}"][codes]
        item += shrunk_mean(rows.item, left - item[rows.item], data.items, _ITEM_PRIOR)
        customer = shrunk_mean(rows.customer, residual - item[rows.item], data.customers, _CUSTOMER_PRIOR)
    return found | {"item_offset": item, "customer_offset": customer}


def offset_of_attributes(model: Model, attributes: dict[str, np.ndarray], count: int) -> np.ndarray:
    """The offset of items that were never sold."""
    offset = np.zeros(count, np.float32)
    for name, codes in attributes.items():
        if (table := model.get(f"offset_by.{name}")) is not None:
            offset += table[np.where(codes < len(table) - 1, codes, UNSEEN)]
    return offset


def lean_effects(rows: Rows, level: np.ndarray | None = None) -> dict[str, Effect]:
    """The terms of the ridge model of the labels that do not depend on the size.

    With the shoppers' `level`, an item may lean one way for small shoppers and the other for large ones.
    """
    ones = np.ones(len(rows), np.float32)
    ids = {"shop": np.zeros(len(rows), np.int32), "item": rows.item, "customer": rows.customer}
    ids |= {f"category.{name}": codes for name, codes in rows.categories.items()}
    effects = {f"lean.{name}": Effect(codes, ones) for name, codes in ids.items()}
    if level is not None:
        level = level.clip(-2, 2).astype(np.float32)
        effects |= {"lean.shop.level": Effect(ids["shop"], level), "lean.by_level": Effect(rows.item, level)}
    return effects


def _fit_leans(rows: Rows, labels: np.ndarray, level: np.ndarray, gap: np.ndarray, data: FitData) -> Model:
    """What the labels say: how each item, customer and category leans, and how fast the lean grows with the gap."""
    effects = lean_effects(rows, level) | {
        "lean.gap": Effect(np.zeros(len(rows), np.int32), gap.clip(-2, 2).astype(np.float32))
    }
    sizes = {"lean.item": data.items, "lean.by_level": data.items, "lean.customer": data.customers}
    sizes |= {f"lean.category.{name}": codes.max(initial=0) + 1 for name, codes in data.train.categories.items()}
    tables = {name: np.zeros((sizes.get(name, 1) + 1, 2), np.float32) for name in effects}
    fit_share = (np.count_nonzero(labels == FIT) + 1) / (len(labels) + 2)
    tables["lean.shop"][0, 1] = np.log((1 - fit_share) / 2 / fit_share)
    order = ragged.group(rows.item)
    runs, scores = (
        {name: Runs.of(effect, order) for name, effect in effects.items()},
        np.repeat(tables["lean.shop"][:1].T, len(rows), axis=1),
    )
    l2 = {name: _LEAN_L2[name.split(".")[1]] for name in effects}
    for _ in range(_SWEEPS):
        sweep(tables, runs, l2, labels[order], scores)
    return tables


def lean_odds(model: Model, lean: np.ndarray, misfit: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """The ridge model's log odds. Where its gap runs backwards, as when people size up, it is left out."""
    return to_odds(np.stack([lean + max(model["lean.gap"][0, 0], 0) * gap, misfit]))


def is_measured(rows: Rows) -> np.ndarray:
    """Whether a row has any measure that grows with size."""
    given = [~np.isnan(values) for name, values in rows.numbers.items() if name in GROWS_WITH_SIZE]
    return np.logical_or.reduce(given) if given else np.zeros(len(rows), bool)


def locate(model: Model, rows: Rows, body: np.ndarray) -> Shopper:
    """The shoppers of these rows, whose bodies suggest the level `body`."""
    stratum = np.searchsorted(HISTORY_STRATA, model["customer_counts"][:, rows.customer].sum(axis=0), "right")
    measured = is_measured(rows).astype(np.intp)
    deviation = model["deviations"][stratum, measured] if "deviations" in model else np.ones(len(rows), np.float32)
    return Shopper(body + model["customer_offset"][rows.customer], deviation, stratum, measured)


def size_level(model: Model, rows: Rows) -> np.ndarray:
    """The level of those who buy each row's size of its item, whether or not it was ever sold."""
    membership, offset = model["membership"][rows.item], model["item_offset"][rows.item]
    if (unseen := np.flatnonzero(rows.item == UNSEEN)).size:
        attributes = {name: codes[unseen] for name, codes in rows.categories.items()}
        membership[unseen] = systems.as_shares(systems.prior_membership(model, attributes, len(unseen)))
        offset[unseen] = offset_of_attributes(model, attributes, len(unseen))
    return systems.level_of(model, membership, rows.size) - offset


def with_remembered_body(model: Model, rows: Rows) -> Rows:
    """With a known customer's missing measures taken from their purchases."""
    numbers = {
        name: np.where(np.isnan(own), model[f"body.{name}"][rows.customer], own) for name, own in rows.numbers.items()
    }
    return replace(rows, numbers=numbers)


class Fold(NamedTuple):
    """Some training rows, and a profile that they had no part in, as a new order has none."""

    known: Model
    inside: np.ndarray  # the rows of the profile
    held: np.ndarray  # positions of the others


def out_of_fold(data: FitData, most_rows: int) -> Iterator[Fold]:
    """Folds, until about `most_rows` are held out."""
    basis, body = data.once(fit_basis)
    group = data.folds % (_FOLD_GROUPS if len(body) < _FOLD_GROUPS * most_rows else FOLDS)
    for number in np.unique(group):
        inside, held = group != number, np.flatnonzero(group == number)[:most_rows]
        if inside.any():
            yield Fold(
                fit_profile(basis, data.train.take(inside), data.labels[inside], body[inside], data), inside, held
            )
            if (most_rows := most_rows - len(held)) <= 0:
                break


def fit_deviations(data: FitData, folds: list[Fold]) -> np.ndarray:
    """A robust standard deviation of the gap, for each length of history, without and with measures."""
    body, gaps, cells = data.once(fit_basis)[1], [np.empty(0)], [np.empty(0, np.intp)]
    for known, _, held in folds:
        rows = data.train.take(held)
        shopper = locate(known, rows, body[held])
        gaps.append(np.abs(size_level(known, rows) - shopper.level))
        cells.append(2 * shopper.stratum + shopper.measured)
    gap, cell = np.concatenate(gaps), np.concatenate(cells)
    deviations = np.ones((len(HISTORY_STRATA) + 1, 2), np.float32)  # of a shopper of whom nothing is known
    for stratum, measured in np.ndindex(deviations.shape):
        own = gap[cell == 2 * stratum + measured]
        if len(own) < 50 and (stratum or measured) and len(alike := gap[(cell > 0) & (cell % 2 == measured)]) >= 20:
            own = alike
        if len(own) >= 20:
            deviations[stratum, measured] = max(
                1.25 * np.minimum(own, 2).mean(), 0.1
            )  # a normal's, from its mean distance
    return deviations


def whole_profile(data: FitData, folds: list[Fold]) -> Model:
    """The profile of all training rows. `folds` get its deviations too."""
    (basis, body), deviations = data.once(fit_basis), fit_deviations(data, folds)
    for fold in folds:
        fold.known["deviations"] = deviations
    remembered = {
        f"body.{name}": mean_by(data.train.customer, own, data.customers) for name, own in data.train.numbers.items()
    }
    return fit_profile(basis, data.train, data.labels, body, data) | remembered | {"deviations": deviations}
