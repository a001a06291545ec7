"""Proposing configurations."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, product

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from harness.search.parzen import Parzen
from trials.contract import Params
from trials.settings import Range, Scalar

optuna.logging.set_verbosity(optuna.logging.ERROR)

_OPTUNA_TRIALS = 200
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
    """TPE, or random search. A finite space never gives the same configuration twice.

    The first trials are Optuna's, which makes the most of few results. `Parzen` goes on from there.

    Args:
        space: The searched parameters.
        kind: `tpe` or `random`.
        budget: The trials that will be asked for.
    """

    def __init__(self, space: dict[str, Range | list[Scalar]], kind: str, seed: int, budget: int) -> None:
        self._distributions = {name: _distribution(domain) for name, domain in space.items()}
        self._finite = math.isfinite(space_size(space))
        self._learns = kind == "tpe"
        self._climbs_from = budget // 2 if self._learns else budget
        sampler = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(budget // 3, 2)))
            if self._learns
            else optuna.samplers.RandomSampler(seed=seed)
        )
        self._study = optuna.create_study(direction="maximize", sampler=sampler)
        self._parzen = Parzen(self._distributions, seed)
        self._running: dict[int, tuple[Params, optuna.Trial | None]] = {}
        self._tried: set[tuple[Scalar, ...]] = set()

    def ask(self, number: int, best: list[Params]) -> Params:
        """Propose trial `number`. `best` are the best configurations so far, best first."""
        climbing = self._finite and len(self._tried) >= self._climbs_from
        if climbing and (near := self._untried(self._neighbours(best[:1]))):
            return self.remember(number, near)
        proposal = self._study.ask(self._distributions) if number < _OPTUNA_TRIALS else None
        params = proposal.params if proposal else self._parzen.ask()
        if self._finite and self._key(params) in self._tried:
            if proposal:
                self._study.tell(proposal, state=TrialState.FAIL)
            return self.remember(number, self._untried(chain(self._neighbours([params, *best]), self._grid)))
        return self._begin(number, params, proposal)

    def remember(self, number: int, params: Params) -> Params:
        """Take these parameters as trial `number`, as when the journal is replayed."""
        params = {name: params[name] for name in self._distributions}
        if number >= _OPTUNA_TRIALS:
            return self._begin(number, params, None)
        self._study.enqueue_trial(params)
        return self._begin(number, params, self._study.ask(self._distributions))

    def tell(self, number: int, status: str, scores: dict[int, float], value: float | None) -> None:
        """Learn from how trial `number` ended. Trials rank by how far they got, then by score."""
        if number not in self._running:  # a point under `also`
            return
        (params, proposal), state = self._running.pop(number), _STATES.get(status, TrialState.FAIL)
        if self._learns:
            succeeded = status in ("completed", "pruned") and value is not None
            self._parzen.tell(params, (max(scores), value or 0.0) if succeeded else (0, 0))
        if proposal:
            for step, score in scores.items() if status == "pruned" else ():
                proposal.report(score, step)
            self._study.tell(proposal, value if state == TrialState.COMPLETE else None, state=state)

    def _begin(self, number: int, params: Params, proposal: optuna.Trial | None) -> Params:
        self._running[number] = params, proposal
        self._tried.add(self._key(params))
        return params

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

    @cached_property
    def _grid(self) -> Iterator[Params]:
        """Every point of a finite space. Those that it has passed were tried, so it is never begun again."""
        for values in product(*(_values(distribution) or () for distribution in self._distributions.values())):
            yield dict(zip(self._distributions, values, strict=True))
