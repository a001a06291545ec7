"""Lists of lists as two flat arrays: list i is values[start[i] : start[i + 1]]."""

import numpy as np

from trials.numerics.compiled import kernel


def starts(lengths: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(lengths, dtype=np.int64))


def owners(start: np.ndarray) -> np.ndarray:
    """The list that each value belongs to."""
    return np.repeat(np.arange(len(start) - 1, dtype=np.int32), np.diff(start))


def select(start: np.ndarray, lists: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts of the chosen lists laid end to end, and where their values were."""
    lengths = start[lists + 1] - start[lists]
    chosen = starts(lengths)
    return chosen, np.arange(chosen[-1]) + np.repeat(start[lists] - chosen[:-1], lengths)


def group(ids: np.ndarray) -> np.ndarray:
    """The positions of `ids`, by id and then by position: a stable argsort, several times as fast."""
    return np.sort((ids.astype(np.int64) << 32) | np.arange(len(ids))) & 0xFFFFFFFF


@kernel
def argmax(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The position of each list's highest value; the first on a tie."""
    best = start[:-1].copy()
    for own in range(len(best)):
        for index in range(start[own], start[own + 1]):
            if values[index] > values[best[own]]:
                best[own] = index
    return best


def softmax(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    weights = _below_highest(values, start)
    return _as_shares(np.exp(weights, out=weights), start)  # NumPy's exp is vectorised, and Numba's is not


@kernel
def _below_highest(values: np.ndarray, start: np.ndarray) -> np.ndarray:
    gaps = np.empty_like(values)
    for own in range(len(start) - 1):
        first, end = np.uint64(start[own]), np.uint64(start[own + 1])
        highest = values[first]
        for index in range(first, end):
            highest = max(highest, values[index])
        for index in range(first, end):
            gaps[index] = values[index] - highest
    return gaps


@kernel
def _as_shares(weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    for own in range(len(start) - 1):
        first, end, total = np.uint64(start[own]), np.uint64(start[own + 1]), 0.0
        for index in range(first, end):
            total += weights[index]
        for index in range(first, end):
            weights[index] /= total
    return weights
