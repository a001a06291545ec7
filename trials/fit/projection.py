"""The exact projection onto the size order: equation 2's constraint."""

import numpy as np

from trials.compiled import kernel
from trials.lanes import WIDTH, higher, load, lower, store, total


@kernel
def project(factors: np.ndarray, item_start: np.ndarray) -> None:
    """Replace each item's rows with their isotonic regression, column by column, in place.

    Uses the min-max formula, y[i] = max over j ≤ i of min over k ≥ i of mean(x[j..k]). It gives what
    pooling adjacent violators gives, but has no branches, so all of an item's factors go at once.
    """
    most = 0
    for item in range(len(item_start) - 1):
        most = max(most, item_start[item + 1] - item_start[item])
    means, result = np.empty((most, WIDTH), np.float32), np.empty((most, WIDTH), np.float32)
    for column in range(0, factors.shape[1], WIDTH):
        for item in range(len(item_start) - 1):
            first, sizes = item_start[item], item_start[item + 1] - item_start[item]
            violation = higher(0, 0)
            for size in range(first + 1, first + sizes):
                violation = higher(violation, load(factors, size - 1, column) - load(factors, size, column))
            if total(violation) == 0:
                continue
            for size in range(sizes):
                store(result, size, 0, -np.inf)
            for j in range(sizes):
                running = higher(0, 0)
                for k in range(j, sizes):
                    running = running + load(factors, first + k, column)
                    store(means, k, 0, running / (k - j + 1))
                least = load(means, sizes - 1, 0)
                for k in range(sizes - 1, j - 1, -1):
                    least = lower(least, load(means, k, 0))
                    store(result, k, 0, higher(load(result, k, 0), least))
            for size in range(sizes):
                store(factors, first + size, column, load(result, size, 0))
