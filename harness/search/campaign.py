"""A whole run's decisions. The engine asks it for jobs, and tells it what became of them."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from harness.cli import RunError
from harness.config import Config
from harness.search import work
from harness.search.experiment import ANALYSIS, Experiment, Job, RetrainJob, TaskJob, TrialJob
from harness.search.progress import Progress
from harness.search.recorder import Recorder
from harness.search.search import Search
from harness.search.time_limit import TimeLimit
from harness.search.work import Report, Work
from harness.store.journal import Event, results, trial_records
from trials.contract import Analysis, Handover, Params, Prepared, Task

_MOST_LOSSES_IN_A_ROW = 4  # beyond those that one dead node can explain
_RETRAINING_ALLOWANCE = 20  # times the timeout: a winner does every rung, and its handover, before it reports
_TRIALS_PER_WORKER = 4  # with fewer, a sampler would propose most trials before it has seen any result


class Campaign:
    """Hands out the jobs of every experiment of a run, and records their reports.

    Args:
        share: Puts a value in the object store, and returns its handle.
    """

    def __init__(
        self, config: Config, task: Task, experiments: list[Experiment], recorder: Recorder, progress: Progress,
        limit: TimeLimit, share: Callable[[Any], Any],
    ) -> None:  # fmt: skip
        self.config = config
        self.task = task
        self.recorder = recorder
        self.progress = progress
        self.limit = limit
        self.searches = [search for experiment in experiments for search in experiment.searches.values()]
        self._share = share
        self._open = list(experiments)
        self._retries: list[Job] = []
        self._own_code: dict[str, Any] = {}
        self._losses_in_a_row = 0
        self._failures: list[str] = []
        for experiment in experiments:
            if experiment.seed == config.first_seed:
                experiment.task_jobs += task.companions(experiment.dataset, experiment.split)

    def replay(self, events: list[Event]) -> None:
        """Take up where the journal ends. A leaderboard row stands if its searches have nothing more to run."""
        records, rows = defaultdict(list), results(events)
        for record in trial_records(events):
            records[record.start["trial_id"].rpartition("/")[0]].append(record)
        done = {(event["dataset"], event["seed"], event["what"]) for event in events if event["event"] == "analysis"}
        for experiment in self._open:
            owner = experiment.dataset.name, experiment.seed
            experiment.task_jobs = [what for what in experiment.task_jobs if (*owner, what) not in done]
            for name, search in experiment.searches.items():
                search.replay(records[search.name])
                trials = sum(len(link.trials) for link in search.lineage)
                is_current = (*owner, name) in rows and rows[*owner, name]["trials"] == trials
                if is_current and all(link.searched for link in search.lineage):
                    experiment.published.add(name)
        self.progress.update()

    def next_width(self) -> int | None:
        """The CPUs per job of the next `Tuner`; None when no work is left."""
        self._close_finished()
        return next((max(widths) for experiment in self._open if (widths := experiment.widths())), None)

    def demand(self) -> int:
        """The CPUs that the run could keep busy."""
        at_once = self.config.engine.trials_at_once or math.inf
        wanted = 0
        for experiment in self._open:
            wanted += len(experiment.task_jobs)
            for search in experiment.pending():
                left = max(search.budget - search.ended.total(), 1)
                wanted += search.shards * int(min(at_once, left, math.ceil(search.budget / _TRIALS_PER_WORKER)))
        return wanted

    def next_job(self, width: int, cpus: int) -> Job | None:
        """A job that takes `width` of the run's `cpus`; None if there is none until another ends."""
        for search in self.limit.apply(self.searches, cpus):
            self.progress.update(search)
        job = self._retry(width) or self._fresh_job(width)
        if job:
            job.experiment.under_way.add(job)
            job.attempts, job.began = job.attempts + 1, time.monotonic()
            self._prepare(job.experiment)
        if isinstance(job, TrialJob):
            job.trial.scores, job.trial.seconds = {}, 0
            self.recorder.start(job)
        return job

    def params(self, job: Job) -> Params:
        """The job's config in Tune."""
        return job.search.params(job.trial) if isinstance(job, TrialJob | RetrainJob) else {}

    def work(self, job: Job) -> Work:
        """What the job's worker is to do."""
        experiment, timeout = job.experiment, self.config.engine.timeout
        shared = {"data": experiment.shared_data(self._share)}
        if isinstance(job, TaskJob):
            if job.what == ANALYSIS:
                function: Any = self.task.analysis(self._prepare(experiment)) or _no_analysis
            else:
                function, shared = self.task.companions(experiment.dataset, experiment.split)[job.what], {}
            return Work(partial(work.call, function=function), shared, timeout * _RETRAINING_ALLOWANCE, needs_room=True)

        assert isinstance(job, TrialJob | RetrainJob)
        search, trial, stage = job.search, job.trial, job.search.stage
        options: dict[str, Any] = {"seed": experiment.seed}
        if trial.parent:
            shared["parent"] = trial.parent.handover
        if stage.own_code:
            if stage.name not in self._own_code:
                self._own_code[stage.name] = self._share(stage.own_code)
            shared["method"] = self._own_code[stage.name]
        else:
            options["method"] = stage.method
        if isinstance(job, RetrainJob):
            options |= {"rungs": [search.best_step(trial)], "outputs": job.outputs}
            timeout *= _RETRAINING_ALLOWANCE
        else:
            options |= {"rungs": search.rungs(trial), "verify": bool(stage.own_code and not search.ranking)}
            if stage.spec.ranked and experiment.is_last(search):
                options["export_above"] = search.best_score(search.ranking[0]) if search.ranking else -math.inf
        return Work(partial(work.train, **options), shared, timeout)

    def report(self, job: Job, report: Report, is_promising: Callable[[TrialJob, int], bool]) -> bool:
        """Record a report, and return whether the job goes on. `is_promising` is ASHA's view of a rung."""
        self._losses_in_a_row = 0
        job.nodes |= report.nodes
        self.recorder.log(job.name, report.log)
        if report.error:
            if report.breaks_contract and isinstance(job, TrialJob):
                job.search.failure = f"it breaks the contract of a method.\n{report.error}"
            self.end(job, "failed", report.error)
        elif isinstance(job, TaskJob):
            self.recorder.store_analysis(job, report.outputs["result"])
            self.end(job, "completed")
        elif isinstance(job, RetrainJob):
            self._take_outputs(job, report)
            self.end(job, "diverged" if report.valid is None else "completed")
        elif isinstance(job, TrialJob) and (status := self._take_score(job, report, is_promising)):
            self.end(job, status)
        return job in job.experiment.under_way

    def end(self, job: Job, status: str, error: str | None = None) -> None:
        """Record how a job ended."""
        job.experiment.under_way.discard(job)
        if isinstance(job, TrialJob):
            job.search.busy_seconds += (time.monotonic() - job.began) * job.cpus
            job.search.end(job.trial, status, error)
            self.recorder.end(job)
            self.progress.update(job.search, job.trial)
            self._publish_held_export(job.experiment, job.search)
        elif isinstance(job, RetrainJob) and status != "completed":
            job.search.disqualify(job.trial, f"it could not be trained again: {error or status}")
            self.recorder.end(job)
            self.progress.update(job.search, job.trial)
            self._abandon_dependants(job)
        elif status != "completed":
            self._failures.append(f"{job.name}: {error}")

    def lost(self, job: Job, cause: str, most_at_once: int) -> None:
        """Try again a job whose process, shard or node died, unless it has had its attempts."""
        self._losses_in_a_row += 1
        if self._losses_in_a_row > _MOST_LOSSES_IN_A_ROW + most_at_once * (self.config.engine.retries + 1):
            raise RunError(f"every trial dies before it reports. Is the project installed on every node?\n{cause}")
        if job.attempts > self.config.engine.retries:
            self.end(job, "failed", f"lost on each of {job.attempts} attempts: {cause}")
        else:
            self._retries.append(job)

    def failures(self) -> list[str]:
        """What keeps the run from being whole."""
        return [f"{search.name}: {search.failure}" for search in self.searches if search.failure] + self._failures

    def _retry(self, width: int) -> Job | None:
        job = next((job for job in self._retries if job.cpus == width), None)
        if job:
            self._retries.remove(job)
        return job

    def _fresh_job(self, width: int) -> Job | None:
        self._close_finished()
        for experiment in self._open:
            if job := experiment.next_job(width, self.config.engine.trials_at_once):
                return job
            if experiment.widths() - {width}:  # finish it under the next Tuner before more data is loaded
                break
        return None

    def _take_score(self, job: TrialJob, report: Report, is_promising: Callable[[TrialJob, int], bool]) -> str | None:
        """Record a trial's rung. Returns its status if it ends here."""
        search, trial = job.search, job.trial
        trial.seconds += report.seconds
        self.recorder.step(trial, report)
        if report.valid is None:
            return "diverged"
        trial.scores[report.step], trial.adjusted = report.valid, report.adjusted
        if "export" in report.outputs:
            held = search.best_export
            if held is None or report.valid > held[0].scores.get(held[1], -math.inf):
                search.best_export = trial, report.step, report.outputs["export"]
        if report.step == search.stage.spec.rungs[-1]:
            return "completed"
        may_stop = search.ranking or not search.stage.method.partial_scores
        return None if is_promising(job, report.step) and not (may_stop and self.limit.passed) else "pruned"

    def _take_outputs(self, job: RetrainJob, report: Report) -> None:
        job.search.retraining_seconds += report.seconds
        if "handover" in report.outputs:
            job.trial.handover = self._share(Handover(report.outputs["handover"]))
        if "export" in report.outputs and report.valid is not None:
            self.recorder.publish(job.experiment, job.search, job.trial, report.outputs["export"], report.valid)

    def _publish_held_export(self, experiment: Experiment, search: Search) -> None:
        """Spare the winner its retraining, if a worker has sent its model already."""
        if search.searched and search.ranking and search.best_export and not search.failure:
            (trial, step, model), search.best_export = search.best_export, None
            if trial is search.ranking[0] and step == search.best_step(trial):
                self.recorder.publish(experiment, search, trial, model, trial.scores[step])

    def _abandon_dependants(self, job: RetrainJob) -> None:
        """In a resumed run, later trials may build on one that can no longer be trained."""
        for search in job.experiment.searches.values():
            if any(trial.parent is job.trial for trial in search.trials):
                search.failure = f"it builds on {job.trial.trial_id}, and {job.trial.error}"

    def _prepare(self, experiment: Experiment) -> Prepared:
        if experiment.prepared is None:
            experiment.prepared = self.task.prepare(experiment.dataset, experiment.split)
            self.recorder.store_encoder(experiment.prepared)
        return experiment.prepared

    def _close_finished(self) -> None:
        while finished := next((experiment for experiment in self._open if experiment.finished), None):
            finished.release()
            self._open.remove(finished)


def _no_analysis(data: Any) -> Analysis:
    return Analysis()
