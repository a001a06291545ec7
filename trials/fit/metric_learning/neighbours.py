"""Exact k-nearest-neighbour votes among a few thousand prototypes."""

import numpy as np

from trials.numerics.compiled import kernel


@kernel
def _within(distances: np.ndarray, bound: np.int32) -> np.int32:
    count = np.int32(0)
    for index in range(len(distances)):
        count = np.int32(count + np.int32(distances[index] <= bound))
    return count


@kernel
def vote(features: np.ndarray, metric: np.ndarray, prototypes: np.ndarray, edges: np.ndarray, k: int) -> np.ndarray:
    """Neighbours per class, (3, rows). Prototypes that tie with the k-th nearest all count.

    `prototypes` is (dimensions, n), already in the metric space, with class c in edges[c]:edges[c + 1].
    Only the k-th distance is needed, not an order, so it is bracketed by counting, which vectorises.
    """
    n = prototypes.shape[1]
    votes = np.empty((3, features.shape[1]), np.float32)
    distances = np.empty(n, np.float32)
    bits = distances.view(np.int32)  # non-negative floats order as their bits do
    for row in range(features.shape[1]):
        for j in range(n):
            distances[j] = 0
        for d in range(len(metric)):
            own = np.float32(0)
            for feature in range(len(features)):
                own += metric[d, feature] * features[feature, row]
            for j in range(n):
                gap = prototypes[d, j] - own
                distances[j] += gap * gap
        low, high = -1, 0x7FFFFFFF  # fewer than k lie within low, and at least k within high
        while high - low > 1:
            middle = (low + high) >> 1
            count = _within(bits, np.int32(middle))
            if count < k:
                low = middle
            else:
                high = middle
                if count == k:
                    break
        for label in range(3):
            votes[label, row] = _within(bits[edges[label] : edges[label + 1]], np.int32(high))
    return votes
