"""Size systems, learned from who buys what, which put all items' sizes on one level.

A system is a cluster of items whose sizes mean alike: US or EU numbers, a plus range, or items sold in S, M
and L. Its sizes get the normal scores of their sales, moved and stretched to match the shoppers who buy them.
A level is thus in standard deviations of the shop's shoppers. Nothing here reads a label.
"""

import numpy as np
from scipy.special import ndtri

from trials.contract import Model
from trials.fit.boosted.expected_size import body_size, fit_body_trees, shrunk_mean
from trials.fit.data.catalogue import item_codes
from trials.fit.rows import UNSEEN, FitData, Rows
from trials.numerics import ragged

_MOST_SYSTEMS, _ITEMS_PER_SYSTEM = 8, 25
_ROUNDS = 6
_LEARNING_ROWS = 400_000
_TAIL = 0.002  # of a system's sales; beyond these, its levels go on in a straight line
_FARTHEST = 12.0  # level
_LISTING_EVIDENCE = 0.5  # that an item is offered in a size, against that of one sale
_SHARE_PRIOR = 0.02  # rows in each size of each system


def item_attributes(data: FitData) -> dict[str, np.ndarray]:
    """Each item's code in the categories that describe items, as a brand does and an occasion does not."""
    found = {name: item_codes(data.train.item, codes, data.items + 1) for name, codes in data.train.categories.items()}
    return {name: of_item for name, of_item in found.items() if of_item is not None}


def fit_systems(data: FitData) -> Model:
    """The systems, and trees from the body to the level, by expectation and maximisation."""
    rows = data.train
    if len(rows) > _LEARNING_ROWS:  # whole customers, since it is their other purchases that link the items
        rows = rows.take(rows.customer < data.customers * _LEARNING_ROWS // len(rows))
    model: Model = {"grid": np.unique(data.product_size), "item_start": data.item_start, "sizes": data.product_size}
    model |= {f"attribute.{name}": codes for name, codes in item_attributes(data).items()}
    membership, shopper = _first_membership(rows, data), None
    for round_number in range(_ROUNDS):
        model |= _describe_systems(model, membership, rows, shopper)
        level = product_levels(model, membership)[rows.product]
        if round_number in (0, _ROUNDS - 2):
            model |= fit_body_trees(rows, level)
            body = body_size(model, rows)
        shopper = body + offset_from_other_rows(rows.customer, level - body)
        model |= _describe_buyers(model, membership, rows, shopper)
        membership = find_membership(model, rows, shopper)
    return model | {"membership": membership}


def offset_from_other_rows(customer: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each row's customer's mean residual over their other rows, shrunk by one row's worth."""
    return ((np.bincount(customer, residual)[customer] - residual) / np.bincount(customer)[customer]).astype(np.float32)


def _first_membership(rows: Rows, data: FitData) -> np.ndarray:
    """Items in groups by their mean size."""
    from scipy.cluster.vq import vq

    systems = int(np.clip(data.items // _ITEMS_PER_SYSTEM, 1, _MOST_SYSTEMS))
    counts = np.bincount(rows.item, minlength=data.items)
    mean = np.where(
        counts, shrunk_mean(rows.item, rows.size, data.items, 1e-9)[:-1], data.product_size[data.item_start[:-1]]
    )
    mean = mean.astype(float)[:, None]
    # Even steps find a small group that lies far off, as quantiles would not.
    low, high = np.quantile(mean, [0.01, 0.99])
    centres = (np.quantile(mean, np.linspace(0.05, 0.95, systems)) + np.linspace(low, high, systems))[:, None] / 2
    for _ in range(10):
        group = vq(mean, centres)[0]
        centres[:, 0] = (np.bincount(group, mean[:, 0], systems) + 1e-9 * centres[:, 0]) / (
            np.bincount(group, None, systems) + 1e-9
        )
    used, group = np.unique(group, return_inverse=True)
    return np.eye(len(used), dtype=np.float32)[group]


def _by_system_and_size(model: Model, membership: np.ndarray, per_product: np.ndarray) -> np.ndarray:
    """Sums over products, (systems, sizes), each product counting by its item's membership."""
    weighted = membership[ragged.owners(model["item_start"])].T * per_product
    size = np.searchsorted(model["grid"], model["sizes"])
    return np.stack([np.bincount(size, own, len(model["grid"])) for own in weighted])


def _describe_systems(model: Model, membership: np.ndarray, rows: Rows, shopper: np.ndarray | None) -> Model:
    """Each system's share of sales and of listings in each size, its levels, and its items' attributes."""
    grid, sold = model["grid"], np.bincount(rows.product, minlength=len(model["sizes"]))
    sales, listed = (_by_system_and_size(model, membership, own) for own in (sold, sold > 0))
    shares, listings = (own / own.sum(axis=1, keepdims=True) for own in (sales + _SHARE_PRIOR, listed + _SHARE_PRIOR))
    sales += 1e-9
    centre, stretch = _match_shoppers(model, membership, rows, shopper)
    levels, slopes = np.empty(shares.shape, np.float32), np.empty(len(shares), np.float32)
    for system, own in enumerate(sales / sales.sum(axis=1, keepdims=True)):
        usual = own >= min(_TAIL, own.max())
        scores = centre[system] + stretch[system] * ndtri(
            (np.cumsum(own) - own / 2)[usual].clip(_TAIL / 4, 1 - _TAIL / 4)
        )
        width = np.ptp(grid[usual])
        slopes[system] = np.ptp(scores) / width if width else 1 / (rows.size.std() or 1)
        beyond = grid - grid.clip(grid[usual][0], grid[usual][-1])
        levels[system] = np.interp(grid, grid[usual], scores) + slopes[system] * beyond
    found = {"size_shares": shares, "size_listings": listings, "levels": levels, "level_slopes": slopes}
    found["system_shares"] = (membership.sum(axis=0) + 0.5) / (len(membership) + 0.5 * len(shares))
    for name in [name for name in model if name.startswith("attribute.")]:
        codes = model[name][:-1]
        counts = np.stack([np.bincount(codes + 1, own, codes.max() + 2) for own in membership.T], axis=1)[1:]
        counts += found["system_shares"]
        lift = np.log(counts / counts.sum(axis=1, keepdims=True) / found["system_shares"])
        found[f"system_by_{name}"] = np.vstack([lift, np.zeros(len(shares))])
    return {name: np.asarray(values, np.float32) for name, values in found.items()}


def _match_shoppers(
    model: Model, membership: np.ndarray, rows: Rows, shopper: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the spread of each system's shoppers, where all shoppers have 0 and 1."""
    if shopper is None or shopper.std() < 0.05:
        return np.zeros(membership.shape[1]), np.ones(membership.shape[1])
    standard = (shopper - shopper.mean()) / shopper.std()
    count, total, squares = (
        membership.T @ np.bincount(rows.item, standard**power, len(membership)) for power in range(3)
    )
    centre = total / (count + 10)
    spread = np.sqrt((squares + 10) / (count + 10) - centre**2)
    return centre * min(shopper.std() * 1.2, 1), spread.clip(0.5, 1.5)


def _describe_buyers(model: Model, membership: np.ndarray, rows: Rows, shopper: np.ndarray) -> Model:
    """The mean level of those who buy each size of each system, and the spread about it."""
    count, total = (
        _by_system_and_size(model, membership, np.bincount(rows.product, weights, len(model["sizes"])))
        for weights in (None, shopper)
    )
    buyers = (total + 3 * model["levels"].clip(-3, 3) * shopper.var()) / (count + 3)
    size = np.searchsorted(model["grid"], model["sizes"])
    expected = (membership[ragged.owners(model["item_start"])] * buyers.T[size]).sum(axis=1)
    return {
        "buyers": buyers.astype(np.float32),
        "buyer_spread": np.float32(np.std(shopper - expected[rows.product]) + 0.05),
    }


def prior_membership(model: Model, attributes: dict[str, np.ndarray], count: int) -> np.ndarray:
    """Log odds of each system, (count, systems), from attributes alone."""
    odds = np.tile(np.log(model["system_shares"]), (count, 1))
    for name, codes in attributes.items():
        if (lift := model.get(f"system_by_attribute.{name}")) is not None:
            odds += lift[np.where(codes < len(lift) - 1, codes, UNSEEN)]
    return odds


def as_shares(odds: np.ndarray) -> np.ndarray:
    weights = np.exp(odds - odds.max(axis=1, keepdims=True))
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def attributes_of(model: Model, items: np.ndarray) -> dict[str, np.ndarray]:
    """The attributes of training's items."""
    return {
        name.removeprefix("attribute."): codes[items] for name, codes in model.items() if name.startswith("attribute.")
    }


def find_membership(model: Model, rows: Rows, shopper: np.ndarray) -> np.ndarray:
    """How surely each item belongs to each system, (items, systems), given these sales and their shoppers' levels."""
    items, size = len(model["item_start"]) - 1, np.searchsorted(model["grid"], model["sizes"])
    count, total = (np.bincount(rows.product, weights, len(size))[:, None] for weights in (None, shopper))
    buyers = model["buyers"].T[size]
    evidence = (
        count * np.log(model["size_shares"].T[size])
        + (total * buyers - count * buyers**2 / 2) / model["buyer_spread"] ** 2
    )
    odds = prior_membership(model, attributes_of(model, np.arange(items)), items)
    return as_shares(odds + np.add.reduceat(evidence, model["item_start"][:-1]))


def listed_membership(
    model: Model, attributes: dict[str, np.ndarray], start: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """The same for items that were never sold, from their attributes and the sizes on offer."""
    evidence = _LISTING_EVIDENCE * np.log(at_size(model, "size_listings", size))
    return as_shares(prior_membership(model, attributes, len(start) - 1) + np.add.reduceat(evidence, start[:-1]))


def at_size(model: Model, table: str, size: np.ndarray) -> np.ndarray:
    """A table's entries for these sizes, (sizes, systems). A size that nothing was sold in gets the least."""
    position = np.searchsorted(model["grid"], size).clip(max=len(model["grid"]) - 1)
    return np.where((model["grid"][position] == size)[:, None], model[table].T[position], model[table].min(axis=1))


def level_of(model: Model, membership: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The level of any size, given its item's membership. It never falls as the size grows."""
    grid, level = model["grid"], np.zeros(len(size))
    beyond = size - size.clip(grid[0], grid[-1])
    for own, slope, weight in zip(model["levels"], model["level_slopes"], membership.T, strict=True):
        level += weight * (np.interp(size, grid, own) + slope * beyond).clip(-_FARTHEST, _FARTHEST)
    return level.astype(np.float32)


def product_levels(model: Model, membership: np.ndarray) -> np.ndarray:
    return level_of(model, membership[ragged.owners(model["item_start"])], model["sizes"])
