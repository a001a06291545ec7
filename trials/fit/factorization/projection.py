"""The exact projection onto the size order: equation 2's constraint."""

import numpy as np

from trials.numerics.compiled import kernel
from trials.numerics.lanes import WIDTH, higher, load, lower, store, total


@kernel
def project(factors: np.ndarray, item_start: np.ndarray) -> None:
    """Replace each item's rows with their isotonic regression, column by column, in place.

    Uses the min-max formula, y[i] = max over j ≤ i of min over k ≥ i of mean(x[j..k]). It gives what
    pooling adjacent violators gives, but has no branches, so all of an item's factors go at once.
    """
    most = 0
    for item in range(len(item_start) - 1):
        most = max(most, item_start[item + 1] - item_start[item])
    least = np.empty((most + 1, WIDTH), np.float32)  # at i - j: the least mean of x[j..k] over k ≥ i
    for column in range(0, factors.shape[1], WIDTH):
        for item in range(len(item_start) - 1):
            first, sizes = item_start[item], item_start[item + 1] - item_start[item]
            violation = higher(0, 0)
            for size in range(first + 1, first + sizes):
                violation = higher(violation, load(factors, size - 1, column) - load(factors, size, column))
            if total(violation) == 0:
                continue
            for span in range(sizes + 1):
                store(least, span, 0, np.inf)
            for i in range(sizes - 1, -1, -1):
                running, highest = higher(0, 0), higher(-np.inf, -np.inf)
                for span in range(i + 1):
                    running = running + load(factors, first + i - span, column)
                    mean = lower(load(least, span + 1, 0), running / (span + 1))
                    store(least, span, 0, mean)  # one row down: in place it is a masked store, slow on AVX2
                    highest = higher(highest, mean)
                store(factors, first + i, column, highest)
