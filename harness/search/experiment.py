"""All the searches on one split of one data set, and the order in which their work is handed out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.search.search import Search, Trial
from harness.search.work import Order
from harness.stages import Stage
from trials.contract import Dataset, Prepared, Split


@dataclass(eq=False)
class Job:
    """A trial or, if `rank` is set, one of a search's best trained again for its outputs."""

    experiment: Experiment
    search: Search
    trial: Trial
    rank: int | None = None
    attempts: int = 0
    nodes: set[str] = field(default_factory=set)

    def order(self, data: Any = None) -> Order:
        search, trial, experiment = self.search, self.trial, self.experiment
        parent = search.parent.handovers[trial.sampled.get("parent", 0)] if search.parent else None
        rungs = search.stage.spec.rungs if trial.proposal else search.stage.spec.rungs[-1:]
        rungs = rungs if self.rank is None else [search.best_step(trial)]
        outputs = () if self.rank is None else experiment.outputs(search, self.rank)
        return Order(search.stage.method, search.params(trial), experiment.seed, rungs, data, parent, outputs)


class Experiment:
    def __init__(self, dataset: Dataset, split: Split, stages: list[Stage], shards: int, sampler: str) -> None:
        self.dataset = dataset
        self.split = split
        self.seed = seed = split.seed
        self.searches: dict[str, Search] = {}
        for stage in stages:
            parent = self.searches[stage.spec.after] if stage.spec.after else None
            self.searches[stage.name] = Search(
                f"{dataset.name}/{seed}/{stage.name}", stage, parent, shards, seed, sampler
            )
        self.published: set[str] = set()
        self.analysed = False
        self.retraining: set[tuple[str, int]] = set()
        self.prepared: Prepared | None = None
        self._data: Any = None

    def share(self, put: Callable[[Any], Any]) -> Any:
        """A handle to the trials' data in the object store."""
        if self._data is None and self.prepared:
            self._data = put(self.prepared.data)
        return self._data

    def release(self) -> None:
        self.prepared = self._data = None
        for search in self.searches.values():
            search.handovers.clear()

    @property
    def half_done(self) -> bool:
        searches = self.searches.values()
        return 2 * sum(len(search.trials) for search in searches) >= sum(search.budget for search in searches)

    def pending(self) -> list[Search]:
        """The searches that a leaderboard row still waits for, parents first."""
        needed = {
            link
            for name, search in self.searches.items()
            if search.stage.spec.ranked and name not in self.published and not any(s.failure for s in search.lineage)
            for link in search.lineage
        }
        return [search for search in self.searches.values() if search in needed]

    def outputs(self, search: Search, rank: int) -> tuple[str, ...]:
        """What is still wanted of this search's trial of this rank."""
        export = rank == 0 and search.stage.spec.ranked and search.stage.name not in self.published
        handover = rank not in search.handovers and any(other.parent is search for other in self.pending())
        return ("export",) * export + ("handover",) * handover

    def widths(self) -> set[int]:
        """The CPUs per job of the work that can start now or is under way."""
        return {search.shards for search in self._ready() if not search.searched or any(self._ranks(search))}

    def jobs(self, width: int, at_once: int | None) -> Iterator[Job]:
        """Work that can start now. What others wait for comes first, so that cores are not left idle later."""
        ready = [search for search in self._ready() if search.shards == width]
        for search in ready:
            for rank, trial in self._ranks(search) if search.searched else ():
                if (search.stage.name, rank) not in self.retraining:
                    self.retraining.add((search.stage.name, rank))
                    yield Job(self, search, trial, rank)
        yield from self._trials(ready, at_once)

    def light_trials(self, at_once: int | None) -> Iterator[Job]:
        """Those that need neither a worker's isolation nor anything from the object store."""
        return self._trials([s for s in self._ready() if s.stage.light and s.shards == 1 and not s.parent], at_once)

    def _trials(self, ready: list[Search], at_once: int | None) -> Iterator[Job]:
        pending = self.pending()

        def urgency(search: Search) -> tuple[bool, int, float]:
            # A sampler that has seen the last result proposes better, so spread over searches first.
            waiting = sum(search in other.lineage for other in pending)
            return search.running > 0, -waiting, -search.trials[0].seconds if search.trials else -float("inf")

        for search in sorted(ready, key=urgency):
            if search.running < (at_once or float("inf")) and (new := search.next_trial()):
                yield Job(self, search, new)

    def _ready(self) -> list[Search]:
        return [
            search
            for search in self.pending()
            if search.parent is None
            or (search.parent.searched and 0 < len(search.parent.kept) == len(search.parent.handovers))
        ]

    def _ranks(self, search: Search) -> Iterator[tuple[int, Trial]]:
        return ((rank, trial) for rank, trial in enumerate(search.kept) if self.outputs(search, rank))
