"""Each customer's earlier purchases, as evidence for or against a size."""

import numpy as np

from trials.contract import Model
from trials.fit.advice import systems
from trials.fit.boosted.history import find_pairs, pair_keys
from trials.fit.paper import FIT, LARGE, SMALL
from trials.fit.rows import Rows
from trials.numerics import ragged
from trials.numerics.compiled import kernel

_MOST_PURCHASES = 24  # of one customer, that a size is compared with
_NARROW, _WIDE = 0.12, 0.4  # how near a level counts as alike
_ALIKE_SYSTEMS = 0.6  # the same number further apart than this, in levels, is another size
_COMMON_SIZES, _AFFINITY_PRIOR = 200, 3.0
_SAME_KEPT, _SAME_SMALL, _SAME_LARGE, _NEAR_KEPT, _AROUND_KEPT, _BELOW_SMALL, _ABOVE_LARGE, _AFFINITY = range(8)


def summarise_purchases(model: Model, rows: Rows, labels: np.ndarray, customers: int) -> Model:
    """The purchases by customer, and each customer's word on each item."""
    order = ragged.group(rows.customer)
    level = systems.product_levels(model, model["membership"])[rows.product] - model["item_offset"][rows.item]
    found = {"purchase_size": rows.size[order], "purchase_level": level[order], "purchase_label": labels[order]}
    found["purchase_start"] = ragged.starts(np.bincount(rows.customer, minlength=customers))
    found |= _fit_affinity(model, rows.take(order))
    found["pairs"], pair = np.unique(pair_keys(rows.customer, rows.item), return_inverse=True)
    found["verdicts"] = np.full((3, len(found["pairs"]) + 1), np.nan, np.float32)
    for label, keep in ((SMALL, np.fmax), (FIT, np.fmax), (LARGE, np.fmin)):
        keep.at(found["verdicts"][label], pair[labels == label], rows.size[labels == label])
    return found


def _fit_affinity(model: Model, by_customer: Rows) -> Model:
    """The log of how much likelier a customer is to buy one size of one system, having bought another."""
    system = model["membership"].argmax(axis=1)[by_customer.item]
    kinds = _size_kinds(model, system, by_customer.size)
    common = np.sort(np.argsort(-np.bincount(kinds), kind="stable")[:_COMMON_SIZES])
    code, width = size_codes(model | {"common_sizes": common}, system, by_customer.size).astype(int), len(common) + 1
    together = np.zeros((width, width))
    for apart in range(1, 4):
        own = (by_customer.customer[apart:] == by_customer.customer[:-apart]) & (
            by_customer.item[apart:] != by_customer.item[:-apart]
        )
        together += np.bincount((code[apart:] * width + code[:-apart])[own], minlength=width**2).reshape(width, width)
    together += together.T
    expected = np.outer(together.sum(axis=1), together.sum(axis=1)) / max(together.sum(), 1)
    affinity = np.log((together + _AFFINITY_PRIOR) / (expected + _AFFINITY_PRIOR)).astype(np.float32)
    return {"common_sizes": common, "affinity": affinity, "purchase_kind": code.astype(np.int16)}


def _size_kinds(model: Model, system: np.ndarray, size: np.ndarray) -> np.ndarray:
    return system * (len(model["grid"]) + 1) + np.searchsorted(model["grid"], size)


def size_codes(model: Model, system: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Each size's row of `affinity`."""
    kinds, common = _size_kinds(model, system, size), model["common_sizes"]
    return np.where(np.isin(kinds, common), np.searchsorted(common, kinds), len(common)).astype(np.int16)


def own_verdicts(model: Model, rows: Rows) -> np.ndarray:
    """The customer's word on this item, (3, rows): the largest size found small, kept, and the smallest found large."""
    return model["verdicts"][:, find_pairs(model["pairs"], pair_keys(rows.customer, rows.item))]


@kernel
def _count_alike(
    customers: np.ndarray, start: np.ndarray, size: np.ndarray, level: np.ndarray, kind: np.ndarray,
    affinity: np.ndarray, purchase_start: np.ndarray, purchase_kind: np.ndarray,
    purchase_size: np.ndarray, purchase_level: np.ndarray, purchase_label: np.ndarray,
) -> np.ndarray:  # fmt: skip
    counts = np.zeros((8, len(size)), np.float32)
    for row, customer in enumerate(customers):
        if customer < 0:
            continue
        first = purchase_start[customer]
        for purchase in range(first, min(purchase_start[customer + 1], first + _MOST_PURCHASES)):
            label = purchase_label[purchase]
            for choice in range(start[row], start[row + 1]):
                gap = level[choice] - purchase_level[purchase]
                same = size[choice] == purchase_size[purchase] and abs(gap) < _ALIKE_SYSTEMS
                counts[_AFFINITY, choice] += affinity[purchase_kind[purchase], kind[choice]]
                if label == FIT:
                    counts[_SAME_KEPT, choice] += same
                    counts[_NEAR_KEPT, choice] += 1 / (1 + (gap / _NARROW) ** 2)
                    counts[_AROUND_KEPT, choice] += 1 / (1 + (gap / _WIDE) ** 2) ** 2
                elif label == SMALL:
                    counts[_SAME_SMALL, choice] += same
                    counts[_BELOW_SMALL, choice] += gap < 0 and not same
                else:
                    counts[_SAME_LARGE, choice] += same
                    counts[_ABOVE_LARGE, choice] += gap > 0 and not same
    return counts


def history_features(model: Model, customer: np.ndarray, start: np.ndarray, *choices: np.ndarray) -> np.ndarray:
    """How each row's choices compare with its customer's purchases, (features, choices).

    Args:
        choices: Their sizes, their levels and their `size_codes`.
    """
    purchases = (model[f"purchase_{name}"] for name in ("start", "kind", "size", "level", "label"))
    counts, row = _count_alike(customer, start, *choices, model["affinity"], *purchases), ragged.owners(start)
    bought = model["customer_counts"][:, customer].sum(axis=0).clip(max=_MOST_PURCHASES)[row]
    shares = counts[[_SAME_KEPT, _NEAR_KEPT, _AROUND_KEPT, _AFFINITY]] / (bought + 1)
    from_usual = np.log1p(np.nan_to_num(np.abs(choices[1] - model["usual_level"][customer][row])) / _WIDE)
    return np.vstack([np.log1p(counts[:_AFFINITY]), shares, counts[_SAME_KEPT] > 0, from_usual], dtype=np.float32)
