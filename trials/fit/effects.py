"""Ridge softmax regression on ids, by block Newton steps.

An effect is a table with two numbers per id: a lean (towards large, away from small) and a misfit
(towards both). The log odds against "fit" are misfit - lean for small, and misfit + lean for large.
"""

from typing import NamedTuple

import numpy as np

from trials.compiled import kernel
from trials.fit.logistic import softmax
from trials.fit.paper import LARGE, SMALL


class Effect(NamedTuple):
    ids: np.ndarray  # -1 reads the table's last row, which stays zero
    times: np.ndarray  # each row's multiplier


@kernel
def _newton_step(
    table: np.ndarray, ids: np.ndarray, times: np.ndarray, lean_l2: float, misfit_l2: float, state: np.ndarray
) -> None:
    """Solve for one table, the others fixed. `state` is per row: 2 scores, 2 gradients, 3 curvatures."""
    sums = np.zeros((len(table), 5), np.float64)
    for row in range(len(ids)):
        at, x = ids[row], times[row]
        sums[at, 0] += x * state[2, row]
        sums[at, 1] += x * state[3, row]
        for entry in range(2, 5):
            sums[at, entry] += x * x * state[entry + 2, row]
    change = np.zeros((len(table), 2), np.float32)
    for at in range(len(table) - 1):
        lean, misfit = sums[at, 0] + lean_l2 * table[at, 0], sums[at, 1] + misfit_l2 * table[at, 1]
        a, b, c = sums[at, 2] + lean_l2, sums[at, 3], sums[at, 4] + misfit_l2
        # Clipped, because the quadratic model is poor far from where it was taken.
        change[at, 0] = min(max((b * misfit - c * lean) / (a * c - b * b), -1.0), 1.0)
        change[at, 1] = min(max((b * lean - a * misfit) / (a * c - b * b), -1.0), 1.0)
        table[at, 0] += change[at, 0]
        table[at, 1] += change[at, 1]
    for row in range(len(ids)):
        lean, misfit = times[row] * change[ids[row], 0], times[row] * change[ids[row], 1]
        state[0, row] += lean
        state[1, row] += misfit
        state[2, row] += state[4, row] * lean + state[5, row] * misfit
        state[3, row] += state[5, row] * lean + state[6, row] * misfit


def to_odds(scores: np.ndarray) -> np.ndarray:
    lean, misfit = scores
    return np.stack([misfit - lean, misfit + lean])


def total_score(tables: dict[str, np.ndarray], effects: dict[str, Effect]) -> np.ndarray:
    """Lean and misfit, (2, rows)."""
    return np.asarray(sum(tables[name].T.take(ids, axis=1) * times for name, (ids, times) in effects.items()))


def sweep(
    tables: dict[str, np.ndarray],
    effects: dict[str, Effect],
    l2: dict[str, tuple[float, float]],
    labels: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """Update every table once, in place. Takes and returns the rows' total scores."""
    small, _, large = softmax(to_odds(scores))
    lean, misfit = large - small, large + small
    is_small, is_large = labels == SMALL, labels == LARGE
    gradients = [lean - is_large + is_small, misfit - is_large - is_small]
    state = np.stack([*scores, *gradients, misfit - lean * lean, lean * (1 - misfit), misfit * (1 - misfit)])
    for name, (ids, times) in effects.items():
        _newton_step(tables[name], ids, times, *map(float, l2[name]), state)
    return state[:2]
