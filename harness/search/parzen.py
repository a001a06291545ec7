"""TPE (Bergstra et al. 2011) for long searches, at a cost per trial that does not grow.

Optuna's takes 5 to 15 ms a proposal, so one driver could feed only a few quick workers. This one works in
the unit cube, compares the best trials with a sample of the rest, and proposes several trials at once.
"""

import math

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from trials.contract import Params

_BEST, _OTHERS = 25, 200  # trials in the two densities
_BATCH, _CANDIDATES = 8, 24  # proposals from one pair of densities, and the draws that each is the best of
_NARROWEST = 0.02  # bandwidth, as a share of a range
_REACHES = (1, 2, 4)  # in bandwidths; the wider draws keep the best trials from settling early
_EXPLORING = 0.03  # the chance that a parameter is drawn anywhere in its range


class Parzen:
    """Proposes configurations where good trials are dense and the others are not."""

    def __init__(self, distributions: dict[str, BaseDistribution], seed: int) -> None:
        self._distributions = distributions
        self._random = np.random.default_rng(seed)
        self._is_choice = np.array([isinstance(d, CategoricalDistribution) for d in distributions.values()])
        self._points: list[list[float]] = []
        self._merits: list[tuple[float, float]] = []
        self._proposals: list[np.ndarray] = []

    def tell(self, params: Params, merit: tuple[float, float]) -> None:
        """Learn of a trial. `merit` is how far it got, then its score."""
        self._points.append([_to_unit(d, params[name]) for name, d in self._distributions.items()])
        self._merits.append(merit)

    def ask(self) -> Params:
        """Propose a configuration; at random, until there are trials to learn from."""
        if len(self._points) < 2 * _BEST:
            point = self._random.random(len(self._distributions))
        else:
            self._proposals = self._proposals or list(self._propose())
            point = self._proposals.pop()
        return {name: _from_unit(d, float(x)) for (name, d), x in zip(self._distributions.items(), point, strict=True)}

    def _propose(self) -> np.ndarray:
        random, order = self._random, np.lexsort(np.array(self._merits).T[::-1])[::-1]
        sample = random.permutation(order[_BEST:])[:_OTHERS]
        best, others = (np.array([self._points[index] for index in chosen]) for chosen in (order[:_BEST], sample))
        shape, width = (_BATCH * _CANDIDATES, best.shape[1]), self._bandwidth(best)
        reach = random.choice(_REACHES, (shape[0], 1))
        drawn = (
            best[random.integers(_BEST, size=shape[0])] + random.normal(size=shape) * width * reach * ~self._is_choice
        )
        drawn = np.where(random.random(shape) < _EXPLORING, random.random(shape), drawn).clip(0, 1)
        gain = self._log_density(drawn, best) - self._log_density(drawn, others)
        winners = gain.reshape(_BATCH, _CANDIDATES).argmax(axis=1)
        return drawn.reshape(_BATCH, _CANDIDATES, -1)[np.arange(_BATCH), winners]

    def _bandwidth(self, points: np.ndarray) -> np.ndarray:
        """Scott's rule."""
        return np.maximum(points.std(axis=0) * len(points) ** (-1 / (points.shape[1] + 4)), _NARROWEST)

    def _log_density(self, at: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        at, points = at / (width := self._bandwidth(points)), points / width
        logs = at @ points.T - (np.square(at).sum(axis=1)[:, None] + np.square(points).sum(axis=1)) / 2
        highest = logs.max(axis=1)
        return highest + np.log(np.exp(logs - highest[:, None]).sum(axis=1))


def _scale(distribution: BaseDistribution) -> tuple[float, float, bool]:
    """The ends of a range, widened so that each integer or choice has a whole cell, and whether it is in logs."""
    if isinstance(distribution, CategoricalDistribution):
        return -0.5, len(distribution.choices) - 0.5, False
    margin = 0.5 if isinstance(distribution, IntDistribution) else 0
    low, high, log = distribution.low - margin, distribution.high + margin, distribution.log  # type: ignore[attr-defined]
    return (math.log(low), math.log(high), True) if log else (low, high, False)


def _to_unit(distribution: BaseDistribution, value: object) -> float:
    (low, high, log), number = _scale(distribution), distribution.to_internal_repr(value)
    return ((math.log(number) if log else number) - low) / (high - low) if high > low else 0.5


def _from_unit(distribution: BaseDistribution, share: float) -> object:
    low, high, log = _scale(distribution)
    number = math.exp(low + share * (high - low)) if log else low + share * (high - low)
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[min(max(round(number), 0), len(distribution.choices) - 1)]
    number = min(max(number, distribution.low), distribution.high)  # type: ignore[attr-defined]
    return round(number) if isinstance(distribution, IntDistribution) else float(number)
