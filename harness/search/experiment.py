"""All the searches on one split of one data set, and the order in which their jobs are handed out."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.search.search import Search, Trial
from harness.search.stages import Stage
from trials.contract import Dataset, Prepared, Split

ANALYSIS = "analysis"


@dataclass(eq=False, kw_only=True)
class Job:
    """What a worker runs as one Tune trial."""

    name: str
    experiment: Experiment
    cpus: int = 1
    attempts: int = 0
    began: float = 0
    nodes: set[str] = field(default_factory=set)


@dataclass(eq=False, kw_only=True)
class TrialJob(Job):
    """A trial of a search."""

    search: Search
    trial: Trial


@dataclass(eq=False, kw_only=True)
class RetrainJob(Job):
    """One of a search's best trials, trained again for its `export`, its `handover` or both."""

    search: Search
    trial: Trial
    outputs: tuple[str, ...]


@dataclass(eq=False, kw_only=True)
class TaskJob(Job):
    """The task's analysis of the split, or one of its companion models."""

    what: str


class Experiment:
    """One seed of one data set."""

    def __init__(self, dataset: Dataset, split: Split, stages: list[Stage], shards: int, sampler: str) -> None:
        self.dataset = dataset
        self.split = split
        self.seed = split.seed
        self.name = f"{dataset.name}/{split.seed}"
        self.searches: dict[str, Search] = {}
        for stage in stages:
            parent = self.searches[stage.spec.after] if stage.spec.after else None
            self.searches[stage.name] = Search(f"{self.name}/{stage.name}", stage, parent, shards, self.seed, sampler)
        self.published: set[str] = set()
        self.task_jobs: list[str] = [ANALYSIS]  # those that have not been handed out
        self.under_way: set[Job] = set()
        self.prepared: Prepared | None = None
        self._data: Any = None

    def shared_data(self, share: Callable[[Any], Any]) -> Any:
        """A handle to the trials' data in the object store."""
        if self._data is None and self.prepared:
            self._data = share(self.prepared.data)
        return self._data

    def release(self) -> None:
        """Free the data, once nothing is pending or under way."""
        self.prepared = self._data = None
        for search in self.searches.values():
            search.best_export = None
            for trial in search.trials:
                trial.handover = None

    @property
    def finished(self) -> bool:
        return not (self.under_way or self.task_jobs or self.pending())

    def pending(self) -> list[Search]:
        """The searches that a leaderboard row still waits for, parents first."""
        needed = {
            link
            for name, search in self.searches.items()
            if search.stage.spec.ranked and name not in self.published and not any(s.failure for s in search.lineage)
            for link in search.lineage
        }
        return [search for search in self.searches.values() if search in needed]

    def searchable(self) -> list[Search]:
        """The pending searches that have trials to run, and whose parents have none."""
        return [s for s in self.pending() if not s.searched and all(link.searched for link in s.lineage[:-1])]

    def widths(self) -> set[int]:
        """The CPUs per job of the work that can start now or is under way."""
        widths = {search.shards for search in self.searchable() if not self._lacking(search)}
        return (
            widths | {job.cpus for job in (*self._retrainings(), *self.under_way)} | ({1} if self.task_jobs else set())
        )

    def next_job(self, cpus: int, at_once: int | None) -> Job | None:
        """The most urgent job of this width. What others wait for comes first, so that no core idles later."""
        for retraining in self._retrainings():
            if retraining.cpus == cpus:
                return retraining
        for search in sorted(self.searchable(), key=self._urgency):
            if search.shards != cpus or self._lacking(search) or search.running >= (at_once or math.inf):
                continue
            if self.task_jobs and cpus == 1 and search.running and self.is_last(search):
                break  # left any longer, the task's jobs would end the run on one core
            if trial := search.next_trial():
                return TrialJob(name=trial.trial_id, experiment=self, cpus=cpus, search=search, trial=trial)
        if self.task_jobs and cpus == 1:
            what = self.task_jobs.pop(0)
            return TaskJob(name=f"{self.name}/{what}", experiment=self, what=what)
        return None

    def is_last(self, search: Search) -> bool:
        """Whether no stage waits for this one."""
        return not any(other.parent is search for other in self.pending())

    def _urgency(self, search: Search) -> tuple[int, bool, float]:
        """Searches that others wait for, then idle ones, whose samplers have seen every result, then slow ones."""
        first_trial = search.trials[0].seconds if search.trials else math.inf
        return self.is_last(search), search.running > 0, -first_trial

    def _lacking(self, search: Search) -> list[Trial]:
        """The parent's trials whose handovers this search needs and does not have."""
        if search.parent is None:
            return []
        needed = [*search.parent.kept, *(trial.parent for trial in search.interrupted)]
        return [trial for trial in needed if trial and trial.handover is None]

    def _retrainings(self) -> Iterator[RetrainJob]:
        """The retrainings that are wanted and not under way."""
        wanted: dict[Trial, tuple[Search, set[str]]] = {}

        def want(search: Search, trial: Trial, output: str) -> None:
            if search.parent and trial.parent and trial.parent.handover is None:
                want(search.parent, trial.parent, "handover")
            else:
                wanted.setdefault(trial, (search, set()))[1].add(output)

        for search in self.pending():
            if not all(link.searched for link in search.lineage[:-1]):
                continue
            if search.parent and not search.searched:
                for trial in self._lacking(search):
                    want(search.parent, trial, "handover")
            elif search.searched and search.stage.spec.ranked and search.stage.name not in self.published:
                want(search, search.ranking[0], "export")
        busy = {job.trial for job in self.under_way if isinstance(job, RetrainJob)}
        for trial, (search, outputs) in wanted.items():
            if trial not in busy:
                yield RetrainJob(
                    name=f"{trial.trial_id} again", experiment=self, cpus=search.shards, search=search, trial=trial,
                    outputs=tuple(sorted(outputs)),
                )  # fmt: skip
