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

from trials.fit.paper import FIT, LARGE, SMALL
from trials.numerics.compiled import kernel
from trials.numerics.lanes import WIDTH, higher, load, prefetch, store, total

BLOCK_ROWS = 256
_NOT_DENORMAL = np.float32(1e-15)  # a factor that decays for ever would slow the processor down

ALPHA, ALPHA_WEIGHT, ITEM_WEIGHT, LOWER, UPPER = range(5)  # entries of `Shared.scalars`


class Examples(NamedTuple):
    """Training rows, grouped by customer. A `*_share` is one over that id's rows in this shard."""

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
    examples: Examples,
    blocks: np.ndarray,
    customers: np.ndarray,
    shared: Shared,
    steps: Steps,
    multiplicative: bool,
    vectors: tuple[int, ...],
) -> None:
    """One pass over the rows from each of `blocks` to BLOCK_ROWS further on.

    A block is a mini-batch: its rows are all scored, then all applied, so none waits for the one before.
    `vectors` has an entry per vector in a row of factors. A tuple's length is part of its type, so the
    loops over a row are compiled away.
    """
    customer_of, product_of, item_of, labels, customer_shares, product_shares, item_shares = examples
    products, item_bias, weights, scalars = shared
    customer_steps, product_steps, item_step, step, l2, customer_l2 = steps
    width, one, last_row = len(vectors) * WIDTH, np.float32(1), np.uint64(len(labels) - 1)
    weight_gradient = np.zeros((1, width), np.float32)
    scores, biases, slopes = (
        np.empty(BLOCK_ROWS, np.float32),
        np.empty(BLOCK_ROWS, np.float32),
        np.empty(BLOCK_ROWS, np.float32),
    )
    for block in blocks:
        first, count = np.uint64(block), np.uint64(min(BLOCK_ROWS, len(labels) - block))  # unsigned: no wrap-around
        item_weight, low, high = scalars[ITEM_WEIGHT], scalars[LOWER], scalars[UPPER]
        for at in range(count):
            biases[at] = item_bias[item_of[first + at]]
        for at in range(count):
            terms = higher(0, 0)
            for column in range(0, width, WIDTH):
                u, v = load(customers, customer_of[first + at], column), load(products, product_of[first + at], column)
                terms = terms + load(weights, 0, column) * (u * v if multiplicative else u - v)
            scores[at] = total(terms)

        offset = scalars[ALPHA_WEIGHT] * scalars[ALPHA]
        low_gradient = high_gradient = item_weight_gradient = np.float32(0)
        for at in range(count):
            score, label = offset + item_weight * biases[at] + scores[at], labels[first + at]
            at_low = np.float32((label == SMALL) & (score > low - one))
            at_low -= np.float32((label == FIT) & (score < low + one))
            at_high = np.float32((label == FIT) & (score > high - one))
            at_high -= np.float32((label == LARGE) & (score < high + one))
            slopes[at] = at_low + at_high  # of the loss in the score
            low_gradient -= at_low
            high_gradient -= at_high
            item_weight_gradient += (at_low + at_high) * biases[at]

        for column in range(0, width, WIDTH):
            w, gradient = load(weights, 0, column), higher(0, 0)
            customer_step, product_step = load(customer_steps, 0, column), load(product_steps, 0, column) * w
            for at in range(count):
                row, slope = first + at, slopes[at]
                ahead = min(row + np.uint64(BLOCK_ROWS), last_row)  # most likely in the next block
                prefetch(products, product_of[ahead], column)
                prefetch(customers, customer_of[ahead], column)
                customer, product, share = customer_of[row], product_of[row], customer_shares[row]
                u, v = load(customers, customer, column), load(products, product, column)
                u_push, v_push = customer_step * w * (slope * share), product_step * (slope * product_shares[row])
                # Not inside a call to `store`: Numba would count references to the matrix across the branch.
                if multiplicative:
                    term, u, v = u * v, u - u_push * v, v - v_push * u
                else:
                    term, u, v = u - v, u - u_push, v + v_push
                gradient = gradient + term * slope
                # L2 as a proximal step, which is stable for any constant. Products take theirs in `shrink`.
                kept = one / (customer_step * (share * (l2 + customer_l2 * share)) + one)
                store(customers, customer, column, u * kept + _NOT_DENORMAL)
                store(products, product, column, v)
            store(weight_gradient, 0, column, gradient)
        for at in range(count):
            item_bias[item_of[first + at]] -= item_step * item_weight * item_shares[first + at] * slopes[at]

        for column in range(width):
            weights[0, column] -= step * weight_gradient[0, column]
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
            if not first:
                added = added + load(into, row, column)
            store(into, row, column, added)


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
        own, smaller, larger = customer[row], below[row], above[row]
        for column in range(count + 1):
            u, v = customers[own, column], (products[smaller, column] + products[larger, column]) * np.float32(0.5)
            terms[column + 1, row] = weights[0, column] * (u * v if multiplicative else u - v)
    return terms
