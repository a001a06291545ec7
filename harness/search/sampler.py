"""Proposing configurations, with Optuna."""

import math
from collections.abc import Iterator
from itertools import chain, product

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from trials.contract import Params
from trials.settings import Range, Scalar

optuna.logging.set_verbosity(optuna.logging.ERROR)

_STATES = {"completed": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "diverged": TrialState.PRUNED}


def _distribution(domain: Range | list[Scalar]) -> BaseDistribution:
    if isinstance(domain, list):
        return CategoricalDistribution(list(dict.fromkeys(domain)))
    if isinstance(domain.low, int) and isinstance(domain.high, int):
        return IntDistribution(domain.low, domain.high, log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _values(distribution: BaseDistribution) -> range | tuple[Scalar, ...] | None:
    if isinstance(distribution, IntDistribution):
        return range(distribution.low, distribution.high + 1)
    return tuple(distribution.choices) if isinstance(distribution, CategoricalDistribution) else None


def space_size(space: dict[str, Range | list[Scalar]]) -> float:
    """The number of configurations; infinite if a parameter is continuous."""
    return math.prod(len(values) if (values := _values(_distribution(d))) else math.inf for d in space.values())


class Sampler:
    """TPE, or random search. A finite space never gives the same configuration twice."""

    def __init__(self, space: dict[str, Range | list[Scalar]], kind: str, seed: int, budget: int) -> None:
        self._distributions = {name: _distribution(domain) for name, domain in space.items()}
        self._finite = math.isfinite(space_size(space))
        self._climbs_from = budget // 2 if kind == "tpe" else budget
        sampler = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(budget // 3, 2)))
            if kind == "tpe"
            else optuna.samplers.RandomSampler(seed=seed)
        )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._tried: set[tuple[Scalar, ...]] = set()

    def ask(self, best: list[Params]) -> optuna.Trial:
        """`best` are the best configurations so far, best first."""
        climbing = self._finite and len(self._tried) >= self._climbs_from
        if climbing and (near := self._untried(self._neighbours(best[:1]))):
            return self.insist(near)
        trial = self._study.ask(self._distributions)
        if self._finite and self._key(trial.params) in self._tried:
            self._study.tell(trial, state=TrialState.FAIL)
            return self.insist(self._untried(chain(self._neighbours([trial.params, *best]), self._all())))
        self._tried.add(self._key(trial.params))
        return trial

    def insist(self, params: Params) -> optuna.Trial:
        """A trial of exactly these parameters, as when the journal is replayed."""
        self._study.enqueue_trial({name: params[name] for name in self._distributions})
        self._tried.add(self._key(params))
        return self._study.ask(self._distributions)

    def tell(self, trial: optuna.Trial, status: str, scores: dict[int, float], value: float | None) -> None:
        if status == "pruned":  # TPE ranks these by how far they got, then by score; diverged ones come last
            for step, score in scores.items():
                trial.report(score, step)
        state = _STATES.get(status, TrialState.FAIL)
        self._study.tell(trial, value if state == TrialState.COMPLETE else None, state=state)

    def _key(self, params: Params) -> tuple[Scalar, ...]:
        return tuple(params[name] for name in self._distributions)

    def _untried(self, candidates: Iterator[Params]) -> Params:
        return next((params for params in candidates if self._key(params) not in self._tried), {})

    def _neighbours(self, centres: list[Params]) -> Iterator[Params]:
        """One integer moved a little. TPE finds the region of a discrete optimum, but seldom its exact point."""
        for centre, step, name in product(centres, (1, -1, 2, -2, 3, -3), self._distributions):
            values = _values(self._distributions[name])
            if isinstance(values, range) and centre[name] + step in values:
                yield centre | {name: centre[name] + step}

    def _all(self) -> Iterator[Params]:
        for values in product(*(_values(distribution) or () for distribution in self._distributions.values())):
            yield dict(zip(self._distributions, values, strict=True))
