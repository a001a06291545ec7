"""Proposing configurations, with Optuna."""

import heapq
import math
from collections.abc import Iterator
from itertools import chain, product

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from trials.contract import Params
from trials.settings import Range, Scalar

optuna.logging.set_verbosity(optuna.logging.ERROR)

_WHOLE_HISTORY, _BEST_KEPT, _LATEST_KEPT = 200, 15, 60  # trials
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

    TPE's cost grows with its history, so a long search goes on from its best and its latest trials alone.

    Args:
        space: The searched parameters.
        kind: `tpe` or `random`.
        budget: The trials that will be asked for.
    """

    def __init__(self, space: dict[str, Range | list[Scalar]], kind: str, seed: int, budget: int) -> None:
        self._distributions = {name: _distribution(domain) for name, domain in space.items()}
        self._finite = math.isfinite(space_size(space))
        self._climbs_from = budget // 2 if kind == "tpe" else budget
        self._algorithm = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(budget // 3, 2)))
            if kind == "tpe"
            else optuna.samplers.RandomSampler(seed=seed)
        )
        self._study = optuna.create_study(direction="maximize", sampler=self._algorithm)
        self._room = _WHOLE_HISTORY  # proposals until the history is next shortened
        self._running: dict[int, optuna.Trial] = {}
        self._ended: list[FrozenTrial] = []
        self._tried: set[tuple[Scalar, ...]] = set()

    def ask(self, number: int, best: list[Params]) -> Params:
        """Propose trial `number`. `best` are the best configurations so far, best first."""
        if self._room <= 0:
            self._shorten_history()
        climbing = self._finite and len(self._tried) >= self._climbs_from
        if climbing and (near := self._untried(self._neighbours(best[:1]))):
            return self.remember(number, near)
        proposal = self._study.ask(self._distributions)
        if self._finite and self._key(proposal.params) in self._tried:
            self._study.tell(proposal, state=TrialState.FAIL)
            return self.remember(number, self._untried(chain(self._neighbours([proposal.params, *best]), self._all())))
        return self._begin(number, proposal)

    def remember(self, number: int, params: Params) -> Params:
        """Take these parameters as trial `number`, as when the journal is replayed."""
        self._study.enqueue_trial({name: params[name] for name in self._distributions})
        return self._begin(number, self._study.ask(self._distributions))

    def tell(self, number: int, status: str, scores: dict[int, float], value: float | None) -> None:
        """Learn from how trial `number` ended."""
        if (proposal := self._running.pop(number, None)) is None:  # a point under `also`
            return
        if status == "pruned":  # TPE ranks these by how far they got, then by score; diverged ones come last
            for step, score in scores.items():
                proposal.report(score, step)
        state = _STATES.get(status, TrialState.FAIL)
        ended = proposal.study.tell(proposal, value if state == TrialState.COMPLETE else None, state=state)
        self._ended.append(ended)
        if proposal.study is not self._study:
            self._study.add_trial(ended)

    def _begin(self, number: int, proposal: optuna.Trial) -> Params:
        self._running[number], params = proposal, proposal.params
        self._room -= 1
        if self._finite:
            self._tried.add(self._key(params))
        return params

    def _shorten_history(self) -> None:
        completed = [trial for trial in self._ended if trial.state == TrialState.COMPLETE]
        best = set(map(id, heapq.nlargest(_BEST_KEPT, completed, key=lambda trial: trial.value or 0.0)))
        older = [trial for trial in self._ended[:-_LATEST_KEPT] if id(trial) in best]
        self._ended = older + self._ended[-_LATEST_KEPT:]
        self._study = optuna.create_study(direction="maximize", sampler=self._algorithm)
        self._study.add_trials(self._ended)
        self._room = _LATEST_KEPT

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
