"""Lists of lists as two flat arrays: list i is values[start[i] : start[i + 1]]."""

import numpy as np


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
