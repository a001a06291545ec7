"""Stochastic gradient descent on the ordinal hinge loss (equation 2), for K-LF and K-LV.

Column 0 of a customer's row is the bias b_c and columns 1..K are u_c. A product's row holds v_p in
columns 1..K, and in column 0 a constant (1 in K-LF, 0 in K-LV), so one expression gives both the
customer's bias term and the K factor terms:

    K-LF (equation 1):  f = w_α α + w_i b_pp + Σ w ⊙ customer ⊙ product
    K-LV:               f =       - w_0 b_pp + Σ w ⊙ (customer - product)

Each id's step is divided by its number of rows, so an epoch moves it by its mean gradient. Popular and
rare items then converge together, and the count-weighted average of shards is the one-shard step.
"""

from typing import NamedTuple

import numpy as np

from trials.compiled import kernel
from trials.fit.paper import FIT, LARGE, SMALL
from trials.lanes import WIDTH, higher, load, prefetch, store, total

BLOCK_ROWS = 256
_LOOK_AHEAD = 24
_NOT_DENORMAL = np.float32(1e-15)  # a factor that decays for ever would slow the processor down

ALPHA, ALPHA_WEIGHT, ITEM_WEIGHT, LOWER, UPPER = range(5)  # entries of `Shared.scalars`


class Examples(NamedTuple):
    """Training rows, sorted by customer. A `*_share` is one over that id's rows in this shard."""

    customer: np.ndarray
    product: np.ndarray
    item: np.ndarray
    label: np.ndarray
    customer_share: np.ndarray
    product_share: np.ndarray
    item_share: np.ndarray


class Shared(NamedTuple):
    """The parameters that travel between shards."""

    products: np.ndarray
    item_bias: np.ndarray
    weights: np.ndarray  # (1, width)
    scalars: np.ndarray


class Steps(NamedTuple):
    customer: np.ndarray  # (1, width)
    product: np.ndarray  # (1, width)
    item: np.float32
    global_: np.float32
    l2: np.float32  # per row
    customer_l2: np.float32  # per customer


@kernel
def descend(
    examples: Examples, blocks: np.ndarray, customers: np.ndarray, shared: Shared, steps: Steps, multiplicative: bool
) -> None:
    """One pass over the rows from each of `blocks` to BLOCK_ROWS further on.

    Customers, products and items move after every row. The global parameters move after every block,
    which frees each row from waiting for the one before it.
    """
    customer_of, product_of, item_of, labels, customer_shares, product_shares, item_shares = examples
    products, item_bias, weights, scalars = shared
    customer_steps, product_steps, item_step, step, l2, customer_l2 = steps
    width = customers.shape[1]
    weight_gradient = np.zeros((1, width), np.float32)
    one, last_row = np.float32(1), len(labels) - 1
    for first in blocks:
        offset = scalars[ALPHA_WEIGHT] * scalars[ALPHA]
        item_weight, low, high = scalars[ITEM_WEIGHT], scalars[LOWER], scalars[UPPER]
        low_gradient = high_gradient = item_weight_gradient = np.float32(0)
        for signed_row in range(first, min(first + BLOCK_ROWS, len(labels))):
            row = np.uint64(signed_row)  # unsigned indices skip Numba's wrap-around check
            customer, product, item = customer_of[row], product_of[row], item_of[row]
            prefetch(products, product_of[np.uint64(min(signed_row + _LOOK_AHEAD, last_row))], 0)
            terms = higher(0, 0)
            for column in range(0, width, WIDTH):
                u, v = load(customers, customer, column), load(products, product, column)
                terms = terms + load(weights, 0, column) * (u * v if multiplicative else u - v)
            bias = item_bias[item]
            score = offset + item_weight * bias + total(terms)

            label = labels[row]
            at_low = np.float32((label == SMALL) & (score > low - one))
            at_low -= np.float32((label == FIT) & (score < low + one))
            at_high = np.float32((label == FIT) & (score > high - one))
            at_high -= np.float32((label == LARGE) & (score < high + one))
            slope = at_low + at_high  # of the loss in the score
            low_gradient -= at_low
            high_gradient -= at_high
            item_weight_gradient += slope * bias

            item_bias[item] = bias - item_step * item_shares[row] * slope * item_weight
            share, product_share = customer_shares[row], product_shares[row]
            for column in range(0, width, WIDTH):
                u, v = load(customers, customer, column), load(products, product, column)
                push = load(weights, 0, column) * slope
                term = u * v if multiplicative else u - v
                store(weight_gradient, 0, column, load(weight_gradient, 0, column) + term * slope)
                u_step = load(customer_steps, 0, column) * share
                v_step = load(product_steps, 0, column) * product_share
                new_u = u - u_step * (push * v if multiplicative else push)
                # L2 as a proximal step, which is stable for any constant. Products take theirs in `shrink`.
                new_u = new_u / (u_step * (l2 + customer_l2 * share) + one) + _NOT_DENORMAL
                store(customers, customer, column, new_u)
                store(products, product, column, v - v_step * (push * u if multiplicative else push * -one))

        for column in range(width):
            weights[0, column] -= step * weight_gradient[0, column]
            weight_gradient[0, column] = 0
        if multiplicative:
            offset_step, alpha = step * (low_gradient + high_gradient), scalars[ALPHA]
            scalars[ALPHA] += offset_step * scalars[ALPHA_WEIGHT]
            scalars[ALPHA_WEIGHT] += offset_step * alpha
            scalars[ITEM_WEIGHT] -= step * item_weight_gradient
        else:  # b_c - b_pp is one term, with one weight
            weights[0, 0] += step * item_weight_gradient
            scalars[ITEM_WEIGHT] = -weights[0, 0]
        low, high = low - step * low_gradient, high - step * high_gradient
        middle = (low + high) / 2
        scalars[LOWER], scalars[UPPER] = min(low, middle), max(high, middle)


@kernel
def shrink(products: np.ndarray, steps: np.ndarray, l2: np.ndarray) -> None:
    """The proximal step of each product's L2 penalty."""
    for row in range(len(l2)):
        for column in range(0, products.shape[1], WIDTH):
            store(products, row, column, load(products, row, column) / (load(steps, 0, column) * l2[row] + 1))


@kernel
def blend(into: np.ndarray, part: np.ndarray, share: np.ndarray, first: bool) -> None:
    """Add `share[row] * part[row]` to each row of `into`, which starts from zero for the first part."""
    for row in range(len(share)):
        for column in range(0, into.shape[1], WIDTH):
            added = load(part, row, column) * share[row]
            store(into, row, column, added if first else added + load(into, row, column))


@kernel
def weighted_terms(
    customers: np.ndarray,
    shared: Shared,
    ids: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    count: int,
    multiplicative: bool,
) -> np.ndarray:
    """Algorithm 1's representation, (count + 2, rows): w_i b_pp, w_0 b_c, then the K weighted terms.

    `ids` is (customer, item, below, above). An unseen id, -1, reads its table's last, neutral row.
    """
    customer, item, below, above = ids
    products, item_bias, weights, scalars = shared
    terms = np.empty((count + 2, len(item)), np.float32)
    for row in range(len(item)):
        terms[0, row] = scalars[ITEM_WEIGHT] * item_bias[item[row]]
        own, smaller, larger = customers[customer[row]], products[below[row]], products[above[row]]
        for column in range(count + 1):
            u, v = own[column], (smaller[column] + larger[column]) * np.float32(0.5)
            terms[column + 1, row] = weights[0, column] * (u * v if multiplicative else u - v)
    return terms
