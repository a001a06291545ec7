"""A conditional logit (McFadden 1974) over lists of choices, with "none of these" beside each list."""

from typing import NamedTuple

import numpy as np

from trials.numerics import ragged

_MOST_STEPS, _MOST_HALVINGS = 25, 12
_TOLERANCE = 1e-4  # of the loss per row
_CURVATURE_ROWS = 8_000
_STATED = np.linspace(0, 1, 6)  # the knots of the calibration
_CALIBRATION_PRIOR = 50  # rows' worth of pull towards what was stated


class Choices(NamedTuple):
    """Every entry of each row's list, row after row."""

    row: np.ndarray
    entry: np.ndarray
    start: np.ndarray  # of each row's run

    @classmethod
    def of(cls, lists: np.ndarray, list_start: np.ndarray) -> "Choices":
        start, entry = ragged.select(list_start, lists)
        return cls(ragged.owners(start), entry, start)


class Examples(NamedTuple):
    """Rows, each with its choices and the one that was taken, if any."""

    of_choice: np.ndarray  # (features, choices)
    of_none: np.ndarray  # (features, rows)
    counts: np.ndarray  # of each row's choices
    is_taken: np.ndarray  # per choice

    @property
    def choices(self) -> Choices:
        start = ragged.starts(self.counts)
        return Choices(ragged.owners(start), np.arange(start[-1]), start)

    def shares(self, weights: np.ndarray, choices: Choices) -> tuple[np.ndarray, np.ndarray]:
        of_choice, of_none = np.split(weights.astype(np.float32), [len(self.of_choice)])
        return shares(of_choice @ self.of_choice, of_none @ self.of_none, choices)


def shares(of_choice: np.ndarray, of_none: np.ndarray, choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities from log odds: of each choice, and of each row's "none of these"."""
    highest = np.maximum(np.maximum.reduceat(of_choice, choices.start[:-1]), of_none)
    weights, none = np.exp(of_choice - highest[choices.row]), np.exp(of_none - highest)
    total = np.add.reduceat(weights, choices.start[:-1]) + none
    return weights / total[choices.row], none / total


def _curvature(examples: Examples, start: np.ndarray, probabilities: np.ndarray, none: np.ndarray) -> np.ndarray:
    """The log loss's Hessian, estimated from the first rows."""
    rows, split = min(len(none), _CURVATURE_ROWS), len(examples.of_choice)
    of_choice, of_none = examples.of_choice[:, : start[rows]].astype(float), examples.of_none[:, :rows].astype(float)
    weighted, weighted_none = of_choice * probabilities[: start[rows]], of_none * none[:rows]
    means = np.vstack([np.add.reduceat(weighted, start[:rows], axis=1), weighted_none])
    hessian = -means @ means.T
    hessian[:split, :split] += weighted @ of_choice.T
    hessian[split:, split:] += weighted_none @ of_none.T
    return hessian * len(none) / rows


def fit_weights(examples: Examples, prior: np.ndarray, negative: int) -> np.ndarray:
    """The likeliest weights under a unit normal prior around `prior`, with the first `negative` at most zero.

    By Newton's method: the features are few and much alike, which takes L-BFGS hundreds of steps.
    """
    (of_choice, of_none, counts, is_taken), choices = examples, examples.choices
    is_none = ~np.logical_or.reduceat(is_taken, choices.start[:-1])
    observed = np.append(of_choice[:, is_taken].sum(axis=1, dtype=float), of_none[:, is_none].sum(axis=1, dtype=float))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        probabilities, none = examples.shares(weights, choices)
        likelihood = np.log(np.append(probabilities[is_taken], none[is_none]) + 1e-30).sum(dtype=float)
        return (weights - prior) @ (weights - prior) / 2 - likelihood, probabilities, none

    weights, upper = prior, np.where(np.arange(len(prior)) < negative, 0, np.inf)
    value, probabilities, none = loss(weights)
    for _ in range(_MOST_STEPS):
        gradient = np.append(of_choice @ probabilities, of_none @ none) - observed + weights - prior
        hessian = _curvature(examples, choices.start, probabilities, none) + np.eye(len(prior))
        free, step, before = (weights < upper) | (gradient > 0), np.zeros(len(prior)), value
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        for halvings in range(_MOST_HALVINGS):
            moved = np.minimum(weights - step / 2**halvings, upper)
            if (attempt := loss(moved))[0] < value:
                weights, (value, probabilities, none) = moved, attempt
                break
        if before - value < _TOLERANCE * len(counts):
            break
    return weights


def fit_calibration(fitted: list[tuple[Examples, np.ndarray]]) -> np.ndarray:
    """How often a row's likeliest choice is taken, at each of some stated probabilities.

    A logit is too sure of its favourite, since people sometimes take a size for reasons that no feature shows.
    """
    normal, wanted = _CALIBRATION_PRIOR * np.eye(len(_STATED)), _CALIBRATION_PRIOR * _STATED
    for examples, weights in fitted:
        probabilities = examples.shares(weights, choices := examples.choices)[0]
        best = ragged.argmax(probabilities, choices.start)
        basis = np.maximum(1 - np.abs(probabilities[best, None] - _STATED) / _STATED[1], 0)
        normal, wanted = normal + basis.T @ basis, wanted + basis.T @ examples.is_taken[best]
    observed = np.maximum.accumulate(np.linalg.solve(normal, wanted).clip(0, 0.99))
    return np.append(0, observed[1:]).astype(np.float32)


def calibrate(
    probabilities: np.ndarray, none: np.ndarray, choices: Choices, observed: np.ndarray, most: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's likeliest choice its observed probability, up to `most`. The others and "none" share the rest."""
    best = ragged.argmax(probabilities, choices.start)
    corrected, others = np.interp(probabilities[best], _STATED, observed).clip(max=most), probabilities.copy()
    others[best], none = 0, none + 1e-12
    scale = (1 - corrected) / (np.add.reduceat(others, choices.start[:-1]) + none)
    others *= scale[choices.row]
    others[best] = corrected
    return others, none * scale
