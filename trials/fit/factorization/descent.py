"""A shard's pass over its rows: the gradient of the ordinal hinge loss (equation 2), and its customers' steps."""

from typing import NamedTuple

import numpy as np

from trials.fit.factorization.layout import LOWER, UPPER, Globals
from trials.fit.paper import FIT, LARGE, SMALL
from trials.numerics.compiled import kernel
from trials.numerics.lanes import WIDTH, higher, load, prefetch, store, total

_BLOCK_ROWS = 256  # few enough for their customers and products to stay in the cache between the three loops
_NOT_DENORMAL = np.float32(1e-15)  # an offset that decays for ever would slow the processor down


class Examples(NamedTuple):
    """Training rows, grouped by customer."""

    customer: np.ndarray
    product: np.ndarray
    label: np.ndarray
    usual_size: np.ndarray  # the mean that the row's customer buys, standardised
    customer_rows: np.ndarray  # how many the row's customer has


class Loss(NamedTuple):
    """Equation 2 has a `misfit_weight` of 1 and an infinite `sharpness`."""

    misfit_weight: np.float32  # of a "small" or "large" row, against a "fit" row's 1
    sharpness: np.float32  # one over the width across which the hinge's corner is rounded


class CustomerSteps(NamedTuple):
    """A customer's step is their gradient over `damping` + `row_damping` × their rows."""

    free: np.ndarray  # 1 in the columns that have offsets
    l2: np.ndarray
    damping: np.ndarray
    row_damping: np.float32


@kernel
def hinge_slopes(
    scores: np.ndarray, labels: np.ndarray, thresholds: np.ndarray, loss: Loss
) -> tuple[np.float32, np.float32]:
    """Replace each score with the loss's slope in it. Returns the loss's gradient in b1 and in b2."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    low, high, low_gradient, high_gradient = thresholds[0, LOWER], thresholds[0, UPPER], zero, zero
    for row in range(len(scores)):
        fit = np.float32(labels[row] == FIT)
        # Each side is the weight with which the score should lie below that threshold, or minus that if above.
        low_side = loss.misfit_weight * np.float32(labels[row] == SMALL) - fit
        high_side = fit - loss.misfit_weight * np.float32(labels[row] == LARGE)
        low_excess = one + (scores[row] - low) * (one - fit - fit)
        high_excess = one + (scores[row] - high) * (fit + fit - one)
        at_low = low_side * min(max(half + low_excess * loss.sharpness, zero), one)
        at_high = high_side * min(max(half + high_excess * loss.sharpness, zero), one)
        scores[row] = at_low + at_high + (scores[row] - scores[row])  # a score that is NaN stays so
        low_gradient -= at_low
        high_gradient -= at_high
    return low_gradient, high_gradient


@kernel
def _score_block(
    examples: Examples, first: int, scores: np.ndarray, held: np.ndarray, offsets: np.ndarray, products: np.ndarray,
    shared: Globals, multiplicative: bool, vectors: tuple[int, ...],
) -> None:  # fmt: skip
    """Fill `scores` with f for the rows from `first` on, and `held` with their customers' rows u."""
    customer_of, product_of, _, usual_size, _ = examples
    weights, customer_mean, customer_slope, _, _, _ = shared
    for at in range(np.uint64(len(scores))):
        row, terms = np.uint64(first) + at, higher(0, 0)
        for column in range(0, len(vectors) * WIDTH, WIDTH):
            expected = load(customer_mean, 0, column) + load(customer_slope, 0, column) * usual_size[row]
            u, v = expected + load(offsets, customer_of[row], column), load(products, product_of[row], column)
            terms = terms + load(weights, 0, column) * (u * v if multiplicative else u - v)
            store(held, at, column, u)
        scores[at] = total(terms)


@kernel
def _apply_block(
    examples: Examples, first: int, slopes: np.ndarray, held: np.ndarray, offsets: np.ndarray, products: np.ndarray,
    shared: Globals, steps: CustomerSteps, product_gradient: np.ndarray, gradient: Globals, multiplicative: bool,
    vectors: tuple[int, ...],
) -> None:  # fmt: skip
    """Add the rows' gradients to the products' and the globals', and move their customers."""
    customer_of, product_of, _, usual_size, customer_rows = examples
    last_row = np.uint64(len(product_of) - 1)
    for column in range(0, len(vectors) * WIDTH, WIDTH):
        w, free, l2 = load(shared.weights, 0, column), load(steps.free, 0, column), load(steps.l2, 0, column)
        damping, row_damping = load(steps.damping, 0, column), steps.row_damping
        of_weights = of_mean = of_slope = higher(0, 0)
        for at in range(np.uint64(len(slopes))):
            row, slope = np.uint64(first) + at, slopes[at]
            ahead = min(row + np.uint64(_BLOCK_ROWS), last_row)
            prefetch(products, product_of[ahead], column)
            prefetch(product_gradient, product_of[ahead], column)
            customer, product, rows = customer_of[row], product_of[row], customer_rows[row]
            u, v, pull = load(held, at, column), load(products, product, column), w * slope
            # Not inside a call to `store`: Numba would count references to the matrix across the branch.
            if multiplicative:
                term, of_u, of_v = u * v, pull * v, pull * u
            else:
                term, of_u, of_v = u - v, pull, pull * -1
            of_weights, of_mean, of_slope = of_weights + term * slope, of_mean + of_u, of_slope + of_u * usual_size[row]
            store(product_gradient, product, column, load(product_gradient, product, column) + of_v)
            offset = load(offsets, customer, column)  # each of a customer's rows takes its share of the penalty
            step = free * (of_u * rows + l2 * offset) / ((damping + row_damping * rows) * rows)
            store(offsets, customer, column, offset - step + _NOT_DENORMAL)
        store(gradient.weights, 0, column, load(gradient.weights, 0, column) + of_weights)
        store(gradient.customer_mean, 0, column, load(gradient.customer_mean, 0, column) + of_mean)
        store(gradient.customer_slope, 0, column, load(gradient.customer_slope, 0, column) + of_slope)


@kernel
def descend(
    examples: Examples, rows: int, offsets: np.ndarray, products: np.ndarray, shared: Globals, loss: Loss,
    steps: CustomerSteps, product_gradient: np.ndarray, gradient: Globals, multiplicative: bool,
    vectors: tuple[int, ...],
) -> None:  # fmt: skip
    """Pass over the first `rows` examples: step the customers' `offsets`, and add up the other gradients.

    `vectors` has an entry per vector in a row. A tuple's length is part of its type, so the loops over a row
    are compiled away.
    """
    scores, held = np.empty(2 * _BLOCK_ROWS, np.float32), np.empty((2 * _BLOCK_ROWS, offsets.shape[1]), np.float32)
    first = 0
    while first < rows:
        end = min(first + _BLOCK_ROWS, rows)
        while end < min(rows, first + len(scores)) and examples.customer[end] == examples.customer[end - 1]:
            end += 1  # a customer's rows are scored together, wherever the shard's other rows put them
        block = scores[: end - first]
        _score_block(examples, first, block, held, offsets, products, shared, multiplicative, vectors)
        low, high = hinge_slopes(block, examples.label[first:end], shared.thresholds, loss)
        gradient.thresholds[0, LOWER] += low
        gradient.thresholds[0, UPPER] += high
        _apply_block(
            examples, first, block, held, offsets, products, shared, steps, product_gradient, gradient, multiplicative,
            vectors,
        )  # fmt: skip
        first = end
