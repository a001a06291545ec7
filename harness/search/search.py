"""One stage's search on one split: its trials, its budget and its best."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Any

import optuna

from harness.results.journal import TrialRecord
from harness.search.sampler import Sampler, space_size
from harness.stages import Stage
from trials.contract import Params
from trials.settings import Range, Scalar

Chain = dict[str, Params]
"""Stage -> its parameters, `steps` among them, first stage first: enough to train a model again."""


@dataclass(eq=False)
class Trial:
    trial_id: str
    sampled: Params  # what the sampler chose, with `parent`: which of the parent stage's best
    proposal: optuna.Trial | None  # None for a point under `also`
    status: str = "running"
    scores: dict[int, float] = field(default_factory=dict)
    seconds: float = 0
    error: str | None = None


class Search:
    def __init__(self, name: str, stage: Stage, parent: Search | None, shards: int, seed: int, sampler: str) -> None:
        self.name = name  # unique in the run
        self.stage = stage
        self.parent = parent
        self.shards = shards if stage.method.shardable else 1
        self.trials: list[Trial] = []
        self.again: list[Trial] = []  # cut off by an interrupt, to be run from their start
        self.handovers: dict[int, Any] = {}  # rank -> a handle in the object store
        self.final_seconds = 0.0
        self.failure: str | None = None
        self._seed, self._kind = seed, sampler
        self._sampler: Sampler | None = None

    @property
    def space(self) -> dict[str, Range | list[Scalar]]:
        choices = len(self.parent.kept) if self.parent and self.parent.searched else 1
        return self.stage.spec.searched | ({"parent": list(range(choices))} if choices > 1 else {})

    @property
    def budget(self) -> int:
        return int(min(self.stage.spec.trials, space_size(self.space) + len(self.stage.spec.also)))

    @property
    def running(self) -> int:
        return sum(trial.status == "running" for trial in self.trials) - len(self.again)

    @property
    def searched(self) -> bool:
        return len(self.trials) >= self.budget and all(trial.status != "running" for trial in self.trials)

    @property
    def ranking(self) -> list[Trial]:
        """The trials that may win, best first. One that diverged or failed may not, whatever it scored before."""
        eligible = ("completed",) if self.stage.method.partial_scores else ("completed", "pruned")
        return sorted((t for t in self.trials if t.status in eligible), key=lambda t: -t.scores[self.best_step(t)])

    @property
    def kept(self) -> list[Trial]:
        return self.ranking[: self.stage.spec.keep]

    @property
    def lineage(self) -> list[Search]:
        return [*(self.parent.lineage if self.parent else []), self]

    def best_step(self, trial: Trial) -> int:
        return max(trial.scores, key=None if self.stage.method.partial_scores else trial.scores.__getitem__)

    def params(self, trial: Trial) -> Params:
        """What the method is given."""
        params = {name: trial.sampled.get(name, fixed) for name, fixed in self.stage.spec.space.items()}
        return params | ({"shards": self.shards} if self.stage.method.shardable else {})

    def chain(self, trial: Trial) -> Chain:
        earlier = self.parent.chain(self.parent.kept[trial.sampled.get("parent", 0)]) if self.parent else {}
        steps = self.best_step(trial) if trial.scores else 0
        rounds = {"rounds": steps if self.shards > 1 else 0} if self.stage.method.shardable else {}
        return earlier | {self.stage.name: self.params(trial) | rounds | {"steps": steps}}

    def next_trial(self) -> Trial | None:
        if self.again:
            return self.again.pop(0)
        if len(self.trials) >= self.budget:
            return None
        also, left = self.stage.spec.also, self.budget - len(self.trials)
        if left <= len(also) and self.trials:
            return self._add(also[-left], None)
        proposal = self.sampler().ask([trial.sampled for trial in self.ranking[:5]])
        return self._add(proposal.params, proposal)

    def end(self, trial: Trial, status: str, error: str | None = None) -> None:
        trial.status, trial.error = status, error
        value = trial.scores[self.best_step(trial)] if trial.scores else None
        if trial.proposal:
            self.sampler().tell(trial.proposal, status, trial.scores, value)

    def replay(self, records: list[TrialRecord]) -> None:
        """Take up where the journal ends. If every trial failed, the cause may be gone, so they run again."""
        all_failed = all(record.end and record.end["status"] == "failed" for record in records)
        for record in records:
            sampled, sampler = record.start["sampled"], self.sampler(resumed_at=len(records))
            trial = self._add(sampled, None if sampled in self.stage.spec.also else sampler.insist(sampled))
            if record.end is None or all_failed:
                self.again.append(trial)
                continue
            trial.scores = {step["step"]: step["valid"] for step in record.steps if step["valid"] is not None}
            trial.seconds = record.end["seconds"]
            self.end(trial, record.end["status"], record.end["error"])

    def sampler(self, resumed_at: int = 0) -> Sampler:
        if self._sampler is None:
            # A resumed search needs a new seed, or it would draw its first trials again.
            seed = zlib.crc32(f"{self.stage.name} {self._seed} {resumed_at}".encode())
            self._sampler = Sampler(self.space, self._kind, seed, self.budget)
        return self._sampler

    def _add(self, sampled: Params, proposal: optuna.Trial | None) -> Trial:
        self.trials.append(Trial(f"{self.name}/{len(self.trials)}", sampled, proposal))
        return self.trials[-1]
