"""Ridge softmax regression on ids, by block Newton steps.

An effect is a table with two numbers per id: a lean (towards large, away from small) and a misfit
(towards both). The log odds against "fit" are misfit - lean for small, and misfit + lean for large.
"""

from typing import Any, NamedTuple

import numpy as np

from trials.fit.logistic import softmax
from trials.fit.paper import LARGE, SMALL
from trials.numerics.compiled import kernel

_SHORTEST_RUNS = 16  # rows, on average

State = tuple[np.ndarray, ...]
"""Per row: the two scores, the loss's two first derivatives in them, and its three second derivatives."""


class Effect(NamedTuple):
    ids: np.ndarray  # -1 reads the table's last row, which stays zero
    times: np.ndarray  # each row's multiplier


class Runs(NamedTuple):
    """An effect whose rows start[r]:start[r + 1] all have the id ids[r], so that they make a vector loop.

    Where runs would be short, `start` is empty and `ids` has one entry per row.
    """

    start: np.ndarray
    ids: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, effect: Effect, rows: np.ndarray) -> "Runs":
        ids, times = effect.ids[rows], effect.times[rows]
        start = np.flatnonzero(np.concatenate([[True], ids[1:] != ids[:-1], [True]])).astype(np.uint64)
        if len(start) * _SHORTEST_RUNS > len(ids):
            return cls(np.empty(0, np.uint64), ids, times)
        return cls(start, ids[start[:-1]], times)


@kernel
def _solve(table: np.ndarray, sums: np.ndarray, lean_l2: float, misfit_l2: float) -> np.ndarray:
    """Move each id by its Newton step, and return the steps."""
    change = np.zeros((len(table), 2), np.float32)
    for at in range(len(table) - 1):
        lean, misfit = sums[at, 0] + lean_l2 * table[at, 0], sums[at, 1] + misfit_l2 * table[at, 1]
        a, b, c = sums[at, 2] + lean_l2, sums[at, 3], sums[at, 4] + misfit_l2
        # Clipped, because the quadratic model is poor far from where it was taken.
        change[at, 0] = min(max((b * misfit - c * lean) / (a * c - b * b), -1.0), 1.0)
        change[at, 1] = min(max((b * lean - a * misfit) / (a * c - b * b), -1.0), 1.0)
        table[at, 0] += change[at, 0]
        table[at, 1] += change[at, 1]
    return change


@kernel
def _newton_step(table: np.ndarray, runs: Runs, lean_l2: float, misfit_l2: float, state: State) -> None:
    """Solve for one table, the others fixed."""
    start, ids, times = runs
    leans, misfits, lean_slope, misfit_slope, lean_bend, cross_bend, misfit_bend = state

    def derivatives(row: Any) -> Any:
        x, xx = times[row], times[row] * times[row]
        return (
            x * lean_slope[row],
            x * misfit_slope[row],
            xx * lean_bend[row],
            xx * cross_bend[row],
            xx * misfit_bend[row],
        )

    def move(row: Any, lean_change: Any, misfit_change: Any) -> None:
        leaned, missed = times[row] * lean_change, times[row] * misfit_change
        leans[row] += leaned
        misfits[row] += missed
        lean_slope[row] += lean_bend[row] * leaned + cross_bend[row] * missed
        misfit_slope[row] += cross_bend[row] * leaned + misfit_bend[row] * missed

    sums, scattered_rows = np.zeros((len(table), 5)), 0 if len(start) else len(ids)
    for row in range(scattered_rows):
        at, terms = ids[row], derivatives(row)
        for entry in range(5):
            sums[at, entry] += terms[entry]
    for run in range(len(start) - 1):
        lean = misfit = a = b = c = 0.0
        for row in range(start[run], start[run + 1]):
            own = derivatives(row)
            lean, misfit, a, b, c = lean + own[0], misfit + own[1], a + own[2], b + own[3], c + own[4]
        totals = lean, misfit, a, b, c
        for entry in range(5):
            sums[ids[run], entry] += totals[entry]

    change = _solve(table, sums, lean_l2, misfit_l2)
    for row in range(scattered_rows):
        move(row, change[ids[row], 0], change[ids[row], 1])
    for run in range(len(start) - 1):
        lean_change, misfit_change = change[ids[run], 0], change[ids[run], 1]
        for row in range(start[run], start[run + 1]):
            move(row, lean_change, misfit_change)


def to_odds(scores: np.ndarray) -> np.ndarray:
    lean, misfit = scores
    return np.stack([misfit - lean, misfit + lean])


def total_score(tables: dict[str, np.ndarray], effects: dict[str, Effect]) -> np.ndarray:
    """Lean and misfit, (2, rows)."""
    terms = (np.multiply(tables[name].take(ids, axis=0).T, times, order="C") for name, (ids, times) in effects.items())
    return np.asarray(sum(terms))


def sweep(
    tables: dict[str, np.ndarray],
    effects: dict[str, Runs],
    l2: dict[str, tuple[float, float]],
    labels: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Update every table once, and with them the rows' total `scores`."""
    small, _, large = softmax(to_odds(scores))
    lean, misfit = large - small, large + small
    is_small, is_large = labels == SMALL, labels == LARGE
    slopes = lean - is_large + is_small, misfit - is_large - is_small
    state = (*scores, *slopes, misfit - lean * lean, lean * (1 - misfit), misfit * (1 - misfit))
    for name, runs in effects.items():
        _newton_step(tables[name], runs, *map(float, l2[name]), state)
