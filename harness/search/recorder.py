"""Writing what happens into the run folder, and scoring the chosen models on the test rows."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from harness.reporting.significance import BUCKETS
from harness.search.experiment import Experiment, RetrainJob, TaskJob, TrialJob
from harness.search.search import Search, Trial
from harness.search.work import Report
from harness.store.folder import ALL_ROWS, RunFolder
from harness.store.journal import Journal
from harness.tasks import entry_of
from trials.contract import Analysis, Model, Prepared, Task

_MOST_LOG_BYTES = 50_000_000


class Recorder:
    """Appends to the journal at once. Files and test scores are left to a thread, so that no worker waits.

    Args:
        elapsed: Seconds that the run had already taken, if it is resumed.
    """

    def __init__(self, task: Task, folder: RunFolder, elapsed: float) -> None:
        self.task = task
        self.folder = folder
        self.journal = Journal(folder.journal_path)
        self._clock_start = time.perf_counter() - elapsed
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []

    def start(self, job: TrialJob) -> None:
        """Record that a trial begins, or begins again."""
        experiment, stage, trial = job.experiment, job.search.stage, job.trial
        self.journal.append(
            "start", trial_id=trial.trial_id, dataset=experiment.dataset.name, seed=experiment.seed,
            method=stage.name, space=stage.spec.space_name or stage.name, sampled=trial.sampled,
            parent=trial.parent and trial.parent.number, params=job.search.chain(trial),
        )  # fmt: skip

    def step(self, trial: Trial, report: Report) -> None:
        """Record a trial's score at a rung."""
        clock = {"time": time.perf_counter() - self._clock_start, "at": time.time()}
        self.journal.append("step", trial_id=trial.trial_id, step=report.step, valid=report.valid, **clock)

    def end(self, job: TrialJob | RetrainJob) -> None:
        """Record a trial's outcome."""
        search, trial = job.search, job.trial
        self.journal.append(
            "end", trial_id=trial.trial_id, status=trial.status, steps=search.best_step(trial),
            last_step=max(trial.scores, default=0), params=search.chain(trial), seconds=trial.seconds,
            valid=search.best_score(trial) if trial.status in ("completed", "pruned") else None,
            adjusted=trial.adjusted, attempts=job.attempts, nodes=" ".join(sorted(job.nodes)), error=trial.error,
        )  # fmt: skip

    def log(self, job_name: str, text: str) -> None:
        """Keep what a job printed."""
        if text:
            with self.folder.log_path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                if file.tell() < _MOST_LOG_BYTES:
                    file.writelines(f"[{job_name}] {line}\n" for line in text.splitlines())

    def store_encoder(self, prepared: Prepared) -> None:
        self._later(self.folder.write_model, prepared.dataset.name, prepared.split.seed, "encoder", prepared.encoder)

    def store_analysis(self, job: TaskJob, result: Analysis | Model) -> None:
        """Store the task's analysis of a split, or one of its companion models."""
        self._later(self._store_analysis, job.experiment.dataset.name, job.experiment.seed, job.what, result)

    def publish(self, experiment: Experiment, search: Search, trial: Trial, model: Model, valid: float) -> None:
        """Store a search's winner, score it on the test rows, and add its row to the leaderboard."""
        experiment.published.add(search.stage.name)
        trials = [tried for link in search.lineage for tried in link.trials]
        seconds = sum(tried.seconds for tried in trials) + sum(link.retraining_seconds for link in search.lineage)
        searched = {"params": json.dumps(search.chain(trial)), "trials": len(trials), "seconds": seconds}
        self._later(self._publish, experiment.prepared, search, model, valid, searched)

    def check(self, wait: bool = False) -> None:
        """Raise what went wrong in the thread; with `wait`, after all its work."""
        while self._pending and (wait or self._pending[0].done()):
            self._pending.pop(0).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self.journal.close()

    def _later(self, function: Callable[..., None], *args: Any) -> None:
        self._pending.append(self._thread.submit(function, *args))

    def _store_analysis(self, dataset: str, seed: int, what: str, result: Analysis | Model) -> None:
        if isinstance(result, Analysis):
            about = pd.DataFrame({"notes": ["\n".join(result.notes)], "too_small": [result.too_small]})
            for table, rows in (result.tables | {"splits": about}).items():
                self.folder.write_part(table, rows, dataset=dataset, seed=seed)
        else:
            self.folder.write_model(dataset, ALL_ROWS, what, result)
        self.journal.append("analysis", dataset=dataset, seed=seed, what=what)

    def _publish(self, prepared: Prepared, search: Search, model: Model, valid: float, searched: dict) -> None:
        dataset, split, stage = prepared.dataset, prepared.split, search.stage
        owner: dict[str, Any] = {"dataset": dataset.name, "seed": split.seed, "method": stage.name}
        self.folder.write_model(dataset.name, split.seed, stage.name, model, sealed=bool(stage.own_code))
        evaluation = self.task.evaluate(prepared, stage.method, model)
        # A customer has the same bucket under every seed, so the intervals see that splits overlap.
        influence = np.bincount(evaluation.clusters % BUCKETS, evaluation.influence, BUCKETS)
        tables = {"predictions": evaluation.predictions, "influence": pd.DataFrame({"buckets": [influence]})}
        for table, rows in (evaluation.tables | tables).items():
            self.folder.write_part(table, rows, **owner)

        task = self.folder.record["task"]
        paper = entry_of(task).paper
        published = paper.figures(dataset.published_as, split.kind)
        row = {"task": task, "dataset": dataset.name, "split": split.kind, "seed": split.seed, "method": stage.name}
        row |= {"metric": paper.metric, "valid": valid, "test": evaluation.score, "paper": published.get(stage.name)}
        row |= searched | {"synthetic": dataset.synthetic} | evaluation.metrics
        self.journal.append("result", **owner, row=row)
        self.folder.write_leaderboard()
