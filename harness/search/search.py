"""One stage's search on one split: its trials, its budget and its best."""

from __future__ import annotations

import bisect
import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from harness.search.sampler import Sampler, space_size
from harness.search.stages import Stage
from harness.store.journal import TrialRecord
from trials.contract import Model, Params
from trials.settings import Range, Scalar

Chain = dict[str, Params]
"""Stage -> its parameters, `steps` among them, first stage first: enough to train a model again."""

_MOST_FAILED_RETRAININGS = 3


@dataclass(eq=False)
class Trial:
    """One configuration of one stage, and its score at each rung that it reached."""

    trial_id: str
    number: int
    sampled: Params  # what the sampler chose, with `parent`: which of the parent stage's best
    parent: Trial | None
    status: str = "running"
    scores: dict[int, float] = field(default_factory=dict)
    adjusted: Params = field(default_factory=dict)
    seconds: float = 0
    error: str | None = None
    handover: Any = None  # a handle in the object store, once it has been trained again for a later stage


class Search:
    """The trials of one stage on one split.

    Args:
        name: `dataset/seed/stage`, unique in the run.
        parent: The search of the stage that this one builds on.
        shards: The actors that a trial of a shardable method gets.
        sampler: `tpe` or `random`.
    """

    def __init__(self, name: str, stage: Stage, parent: Search | None, shards: int, seed: int, sampler: str) -> None:
        self.name = name
        self.stage = stage
        self.parent = parent
        self.shards = shards if stage.method.shardable else 1
        self.lineage: list[Search] = [*(parent.lineage if parent else []), self]
        self.trials: list[Trial] = []
        self.ranking: list[Trial] = []  # those that may win, best first
        self.interrupted: list[Trial] = []  # to be run again from their start
        self.ended: Counter[str] = Counter()  # trials by status
        self.best_export: tuple[Trial, int, Model] | None = None  # as a worker sent it, with its step
        self.out_of_time = False
        self.busy_seconds = 0.0  # that its trials held a worker, in this command
        self.retraining_seconds = 0.0
        self.failure: str | None = None
        self._seed, self._kind = seed, sampler
        self._sampler: Sampler | None = None
        self._budget: int | None = None
        self._untried = list(stage.spec.also)
        self._failed_retrainings = 0

    @property
    def space(self) -> dict[str, Range | list[Scalar]]:
        """What the sampler chooses. Which of the parent's best trials to build on is a parameter too."""
        choices = len(self.parent.kept) if self.parent and self.parent.searched else 1
        return self.stage.spec.searched | ({"parent": list(range(choices))} if choices > 1 else {})

    @property
    def budget(self) -> int:
        """The trials to run in all."""
        if self.out_of_time:
            return len(self.trials)
        budget = self._budget or int(min(self.stage.spec.trials, space_size(self.space) + len(self.stage.spec.also)))
        if self.parent is None or self.parent.searched:
            self._budget = budget
        return max(budget, len(self.trials))

    @property
    def running(self) -> int:
        return len(self.trials) - self.ended.total() - len(self.interrupted)

    @property
    def searched(self) -> bool:
        """Whether every trial of the budget has ended."""
        return self.ended.total() >= self.budget

    @property
    def kept(self) -> list[Trial]:
        """The trials that later stages choose from."""
        return self.ranking[: self.stage.spec.keep]

    def best_step(self, trial: Trial) -> int:
        """The rung whose score counts: the best or, where early rungs are partial, the last."""
        if not trial.scores:
            return 0
        return max(trial.scores, key=None if self.stage.method.partial_scores else trial.scores.__getitem__)

    def best_score(self, trial: Trial) -> float:
        return trial.scores[self.best_step(trial)]

    def params(self, trial: Trial) -> Params:
        """What the method is given."""
        params = {name: trial.sampled.get(name, fixed) for name, fixed in self.stage.spec.space.items()}
        return params | ({"shards": self.shards} if self.stage.method.shardable else {})

    def rungs(self, trial: Trial) -> list[int]:
        """The steps at which a trial reports. A point under `also` is not pruned."""
        spec = self.stage.spec
        return spec.rungs[-1:] if trial.sampled in spec.also else spec.rungs

    def chain(self, trial: Trial) -> Chain:
        earlier = self.parent.chain(trial.parent) if self.parent and trial.parent else {}
        steps = self.best_step(trial)
        rounds = {"rounds": steps if self.shards > 1 else 0} if self.stage.method.shardable else {}
        return earlier | {self.stage.name: self.params(trial) | trial.adjusted | rounds | {"steps": steps}}

    def next_trial(self) -> Trial | None:
        """An interrupted trial, a new one, or None if the budget is spent."""
        if self.interrupted:
            return self.interrupted.pop(0)
        left = self.budget - len(self.trials)
        if left <= 0:
            return None
        if left <= len(self._untried) and self.trials:
            sampled: Params = self._untried.pop(-left)
        else:
            sampled = self._get_sampler().ask(len(self.trials), [trial.sampled for trial in self.ranking[:5]])
        kept = self.parent.kept if self.parent else []
        return self._add(sampled, kept[sampled.get("parent", 0) % len(kept)] if kept else None)

    def end(self, trial: Trial, status: str, error: str | None = None) -> None:
        """Record how a trial ended. One that diverged or failed may not win, whatever it scored before."""
        trial.status, trial.error = status, error
        self.ended[status] += 1
        if status == "completed" or (status == "pruned" and not self.stage.method.partial_scores):
            bisect.insort(self.ranking, trial, key=lambda other: (-self.best_score(other), other.number))
        if self._sampler:
            self._sampler.tell(trial.number, status, trial.scores, self.best_score(trial) if trial.scores else None)
        if self.searched and not self.ranking and not self.failure:
            errors = [other.error for other in self.trials if other.error]
            reason = f"The last error:\n{errors[-1]}" if errors else "They diverged: lower the learning rates."
            self.failure = f"none of its {len(self.trials)} trials succeeded. {reason}"

    def disqualify(self, trial: Trial, error: str) -> None:
        """Take out a trial that could not be trained again, so that the next best takes its place."""
        self.ended.update({trial.status: -1, "failed": 1})
        trial.status, trial.error = "failed", error
        self.ranking = [other for other in self.ranking if other is not trial]
        self._failed_retrainings += 1
        if not self.ranking or self._failed_retrainings > _MOST_FAILED_RETRAININGS:
            self.failure = f"its best trials could not be trained again: {error}"

    def replay(self, records: list[TrialRecord]) -> None:
        """Take up where the journal ends. If every trial failed, the cause may be gone, so they run again."""
        all_failed = all(record.end and record.end["status"] == "failed" for record in records)
        for record in records:
            sampled, parent = record.start["sampled"], record.start.get("parent")
            trial = self._add(sampled, self.parent.trials[parent] if self.parent and parent is not None else None)
            if sampled in self._untried:
                self._untried.remove(sampled)
            if record.end is None or all_failed:
                self.interrupted.append(trial)
                continue
            trial.scores = {step["step"]: step["valid"] for step in record.steps if step["valid"] is not None}
            trial.seconds, trial.adjusted = record.end["seconds"], record.end.get("adjusted", {})
            self.end(trial, record.end["status"], record.end["error"])

    def _get_sampler(self) -> Sampler:
        """Made at the first proposal, when the parent's best are known, and told of any replayed trials."""
        if self._sampler is None:
            # A resumed search needs a new seed, or it would draw its first trials again.
            seed = zlib.crc32(f"{self.stage.name} {self._seed} {len(self.trials)}".encode())
            self._sampler = Sampler(self.space, self._kind, seed, self.budget)
            kept = self.parent.kept if self.parent else []
            for trial in self.trials:
                if trial.sampled not in self.stage.spec.also and (not kept or trial.parent in kept):
                    rank = {"parent": kept.index(trial.parent)} if trial.parent else {}
                    self._sampler.remember(trial.number, trial.sampled | rank)
                    if trial.status != "running":
                        value = self.best_score(trial) if trial.scores else None
                        self._sampler.tell(trial.number, trial.status, trial.scores, value)
        return self._sampler

    def _add(self, sampled: Params, parent: Trial | None) -> Trial:
        number = len(self.trials)
        self.trials.append(Trial(f"{self.name}/{number}", number, sampled, parent))
        return self.trials[-1]
