"""The sizes that advice chooses among, and what is known of each."""

from typing import NamedTuple

import numpy as np

from trials.contract import Model
from trials.fit.advice import profile, systems
from trials.fit.advice.purchases import size_codes
from trials.fit.boosted.expected_size import shrunk_mean
from trials.fit.boosted.history import find_pairs
from trials.fit.data.encoding import product_keys
from trials.fit.factorization.projection import project
from trials.fit.paper import FIT
from trials.fit.rows import UNSEEN, Rows
from trials.numerics import lanes, ragged

_ITEM_PRIOR, _PRODUCT_PRIOR = 4, 4  # rows' worth of pull towards the buyers of that size in its system
_POPULARITY_PRIOR = 15  # rows' worth of pull towards the system's shares of sales
_WIDEST_STEP = 1.0  # in levels


class Offers(NamedTuple):
    """Lists of sizes, smallest first. List i is the entries start[i]:start[i + 1]."""

    start: np.ndarray
    size: np.ndarray
    level: np.ndarray  # by the size's system and its item's offset
    suits: np.ndarray  # the mean level of those who kept it
    code: np.ndarray  # see `size_codes`
    features: np.ndarray  # (features, entries)
    none_features: np.ndarray  # (features, lists), for the chance that the size kept is not in the list
    is_new: np.ndarray  # per list: its item was never sold


def count_sales(model: Model, rows: Rows, labels: np.ndarray, body: np.ndarray) -> Model:
    """Each product's sales, and how far its keepers stand above the usual buyers of its size."""
    products, kept = len(model["sizes"]), labels == FIT
    level = systems.product_levels(model, model["membership"])[rows.product] - model["item_offset"][rows.item]
    shopper = body + systems.offset_from_other_rows(rows.customer, level - body)
    item_of = ragged.owners(model["item_start"])
    left = (shopper - _usual_buyers(model, model["membership"][item_of], model["sizes"])[rows.product])[kept]
    of_item = shrunk_mean(rows.item[kept], left, len(model["membership"]), _ITEM_PRIOR)
    of_product = shrunk_mean(rows.product[kept], left - of_item[rows.item[kept]], products, _PRODUCT_PRIOR)
    counts = [np.bincount(ids, minlength=products + 1) for ids in (rows.product, rows.product[kept])]
    return {"keepers_of_item": of_item, "keepers_of_product": of_product, "sales": np.array(counts, np.float32)}


def _usual_buyers(model: Model, membership: np.ndarray, size: np.ndarray) -> np.ndarray:
    return (membership * np.column_stack([np.interp(size, model["grid"], own) for own in model["buyers"]])).sum(axis=1)


def describe_offers(
    model: Model, item: np.ndarray, attributes: dict[str, np.ndarray], start: np.ndarray, size: np.ndarray
) -> Offers:
    """Describe lists of sizes, none empty. `item` is each list's, or UNSEEN, and `attributes` are that item's."""
    owner, is_new = ragged.owners(start), (item == UNSEEN) | (model["item_counts"][:, item].sum(axis=0) == 0)
    listed = systems.listed_membership(model, attributes, start, size)
    membership = np.where(is_new[:, None], listed, model["membership"][item])
    offset = np.where(is_new, profile.offset_of_attributes(model, attributes, len(item)), model["item_offset"][item])
    known_keys, keys = product_keys(ragged.owners(model["item_start"]), model["sizes"]), product_keys(item[owner], size)
    product = find_pairs(known_keys, keys)

    level = systems.level_of(model, membership[owner], size) - offset[owner]
    suits = lanes.zeros(len(size), 1)
    suits[:, 0] = (
        _usual_buyers(model, membership[owner], size) + np.where(is_new, -offset, model["keepers_of_item"][item])[owner]
    )
    suits[:, 0] += model["keepers_of_product"][product]
    project(suits, start)

    share, listing = (
        (membership[owner] * systems.at_size(model, name, size)).sum(axis=1)
        for name in ("size_shares", "size_listings")
    )
    (bought, kept), item_rows = model["sales"][:, product], model["item_counts"][:, item].sum(axis=0)
    smallest = np.append(True, np.diff(owner) > 0)
    step_down = np.where(smallest, _WIDEST_STEP, np.diff(level, prepend=0).clip(0, _WIDEST_STEP))
    features = {
        "bought": np.log(bought + 0.5),
        "kept": np.log(kept + 0.5),
        "never_kept": kept == 0,
        "popularity": np.log((bought + _POPULARITY_PRIOR * share) / (item_rows[owner] + _POPULARITY_PRIOR)),
        "share_in_system": np.log(share),
        "share_when_listed": np.log(share / listing),
        "smallest": smallest,
        "largest": np.roll(smallest, -1),
        "step_down": np.log(step_down + 0.05),
        "step_up": np.log(np.roll(step_down, -1) + 0.05),
        "level": level.clip(-3, 3),
        "extremeness": np.square(level.clip(-3, 3)),
    }
    unlisted = np.log(np.maximum(1 - np.add.reduceat(share, start[:-1]), 0) + 0.01)
    of_none = [
        np.ones(len(item)),
        np.log1p(item_rows),
        unlisted,
        unlisted * np.log1p(item_rows),
        np.log(np.diff(start)),
    ]
    of_size, of_list = (np.array(own, np.float32) for own in (list(features.values()), of_none))
    code = size_codes(model, membership.argmax(axis=1)[owner], size)
    return Offers(start, size, level, suits[:, 0].copy(), code, of_size, of_list, is_new)
