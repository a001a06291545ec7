"""A whole run's bookkeeping. The engine asks it for jobs and tells it what became of them."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from harness.cli import RunError
from harness.config import Config
from harness.results.journal import Event, Journal, trial_records
from harness.search.experiment import Experiment, Job
from harness.search.progress import Progress
from harness.search.publisher import Publisher
from harness.search.search import Search
from harness.search.work import Report
from trials.contract import Prepared, Task

_MOST_LOSSES_IN_A_ROW = 4  # beyond those that one dead node can explain


class Campaign:
    def __init__(
        self, config: Config, task: Task, experiments: list[Experiment], journal: Journal, publisher: Publisher,
        progress: Progress, share: Callable[[Any], Any],
    ) -> None:  # fmt: skip
        self.config = config
        self.task = task
        self.experiments = experiments
        self.journal = journal
        self.publisher = publisher
        self.progress = progress
        self._share = share  # puts a value in the object store
        self._at_once = config.engine.trials_at_once
        self._open = list(experiments)
        self._retries: list[Job] = []
        self._losses_in_a_row = 0
        self._clock_start = time.perf_counter()

    def replay(self, events: list[Event]) -> None:
        records, done = defaultdict(list), defaultdict(list)
        for record in trial_records(events):
            records[record.start["trial_id"].rpartition("/")[0]].append(record)
        for event in events:
            if event["event"] in ("result", "analysis"):
                done[event["dataset"], event["seed"]].append(event.get("method"))
        for experiment in self.experiments:
            finished = done[experiment.dataset.name, experiment.seed]
            experiment.published, experiment.analysed = set(filter(None, finished)), None in finished
            for search in experiment.searches.values():
                search.replay(records[search.name])
                self._note_failure(search)
        self._clock_start -= max((event.get("time", 0) for event in events), default=0)
        self.progress.update(None)

    def next_width(self) -> int | None:
        """The CPUs per job of the next pass of the engine; None when no work is left."""
        self._close_finished()
        return next((max(widths) for experiment in self._open if (widths := experiment.widths())), None)

    def next_job(self, width: int, light_only: bool = False) -> Job | None:
        if light_only:
            job = next((job for first in self._open[:1] for job in first.light_trials(self._at_once)), None)
        elif job := next((job for job in self._retries if job.search.shards == width), None):
            self._retries.remove(job)
        else:
            job = self._fresh_job(width)
        if job:
            self._begin(job)
            # Not sooner, so that the first answers do not wait for it; not later, or it would end the run alone.
            if job.experiment.half_done:
                self._analyse(job.experiment)
        return job

    def give_back(self, job: Job) -> None:
        """It was cut off through no fault of its own, and starts again."""
        job.attempts -= 1
        self._retries.append(job)

    def report(self, job: Job, report: Report) -> None:
        self._losses_in_a_row = 0
        search, trial = job.search, job.trial
        if job.rank is None:
            trial.seconds += report.seconds
            if report.valid is not None:
                trial.scores[report.step] = report.valid
            clock = {"time": time.perf_counter() - self._clock_start, "at": time.time()}
            self.journal.append("step", trial_id=trial.trial_id, step=report.step, valid=report.valid, **clock)
            return
        search.final_seconds += report.seconds
        if report.valid is None:
            return
        if "handover" in report.outputs:
            search.handovers[job.rank] = self._share(report.outputs["handover"])
        if "export" in report.outputs:
            job.experiment.published.add(search.stage.name)
            self.publisher.publish(job.experiment, search, report.outputs["export"], report.valid)

    def end(self, job: Job, status: str, error: str | None = None) -> None:
        search, trial = job.search, job.trial
        if job.rank is not None:
            if status != "completed":
                search.failure = f"its best trial could not be trained again: {error or status}"
            return
        search.end(trial, status, error)
        steps = search.best_step(trial) if trial.scores else 0
        self.journal.append(
            "end", trial_id=trial.trial_id, status=status, steps=steps, last_step=max(trial.scores, default=0),
            valid=trial.scores[steps] if status in ("completed", "pruned") else None, params=search.chain(trial),
            seconds=trial.seconds, attempts=job.attempts, nodes=" ".join(sorted(job.nodes)), error=error,
        )  # fmt: skip
        self._note_failure(search)
        self.progress.update(search)

    def lost(self, job: Job, cause: str, in_flight: int) -> None:
        """The job's process, one of its shards or its node died."""
        self._losses_in_a_row += 1
        if self._losses_in_a_row > _MOST_LOSSES_IN_A_ROW + in_flight * (self.config.engine.retries + 1):
            raise RunError(f"every trial dies before it reports. Is the project installed on every node?\n{cause}")
        if job.attempts > self.config.engine.retries:
            self.end(job, "failed", f"lost on each of {job.attempts} attempts: {cause}")
        else:
            self._retries.append(job)

    def failures(self) -> list[str]:
        return [f"{s.name}: {s.failure}" for e in self.experiments for s in e.searches.values() if s.failure]

    def _fresh_job(self, width: int) -> Job | None:
        self._close_finished()
        for experiment in self._open:
            if job := next(experiment.jobs(width, self._at_once), None):
                return job
            if experiment.widths() - {width}:  # finish it in the next pass before more data is loaded
                break
        return None

    def _begin(self, job: Job) -> None:
        experiment, search, trial = job.experiment, job.search, job.trial
        self._prepare(experiment)
        job.attempts += 1
        if job.rank is None:
            trial.scores, trial.seconds = {}, 0
            self.journal.append(
                "start", trial_id=trial.trial_id, dataset=experiment.dataset.name, seed=experiment.seed,
                method=search.stage.name, space=search.stage.spec.space_name or search.stage.name,
                sampled=trial.sampled, params=search.chain(trial),
            )  # fmt: skip

    def _prepare(self, experiment: Experiment) -> Prepared:
        if experiment.prepared is None:
            experiment.prepared = self.task.prepare(experiment.dataset, experiment.split)
            self.publisher.store_encoder(experiment.prepared)
        return experiment.prepared

    def _analyse(self, experiment: Experiment) -> None:
        if not experiment.analysed:
            experiment.analysed = True
            self.publisher.analyse(self._prepare(experiment), first=experiment.seed == self.config.first_seed)

    def _close_finished(self) -> None:
        for experiment in [experiment for experiment in self._open if not experiment.pending()]:
            self._analyse(experiment)
            experiment.release()
            self._open.remove(experiment)

    @staticmethod
    def _note_failure(search: Search) -> None:
        if search.searched and not search.ranking:
            errors = [trial.error for trial in search.trials if trial.error]
            reason = f"The last error:\n{errors[-1]}" if errors else "They diverged: lower the learning rates."
            search.failure = f"none of its {len(search.trials)} trials succeeded. {reason}"
