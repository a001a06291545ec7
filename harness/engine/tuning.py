"""Runs a campaign on Ray Tune.

All jobs of one width share a single `Tuner`, so actors start once and no core idles between searches.
Its searcher hands out the campaign's jobs, and its scheduler keeps one ASHA per search.
"""

import contextlib
import io
import logging
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from harness.engine.capacity import Capacity
from harness.engine.internals import AllDone, Unsaved, asha_continues
from harness.engine.trainable import REPORT, WORK, JobRunner
from harness.search.campaign import Campaign
from harness.search.experiment import Job, TrialJob
from harness.search.search import Search, Trial
from harness.search.work import Work


class Rungs:
    """Ray's ASHA for one search. Its clock is the rung's number, so that rungs may lie at any steps."""

    def __init__(self, search: Search) -> None:
        spec = search.stage.spec
        self._clock: dict[int, Any] = {step: spec.reduction**index for index, step in enumerate(spec.rungs)}
        self._asha = ASHAScheduler(
            "clock", "valid", "max", max_t=self._clock[spec.rungs[-1]], reduction_factor=spec.reduction
        )
        for trial in search.trials:  # from the journal, when resuming
            for step in trial.scores if trial.status != "running" else ():
                self.continues(trial, step)

    def continues(self, trial: Trial, step: int) -> bool:
        """Whether the trial's score at this rung is among the top 1/`reduction`."""
        return asha_continues(self._asha, trial.trial_id, {"clock": self._clock[step], "valid": trial.scores[step]})


class JobSearcher(Unsaved, tune.search.Searcher):
    """Suggests the parameters of the campaign's next job, whenever the cluster has room for one."""

    def __init__(self, campaign: Campaign, capacity: Capacity, width: int) -> None:
        super().__init__()
        self.campaign = campaign
        self.capacity = capacity
        self.width = width
        self.jobs: dict[str, Job] = {}  # by Tune's trial id
        self.most_at_once = 0
        self.exhausted = False
        self._stalled = False  # asking again is pointless until some job ends

    def suggest(self, trial_id: str) -> Any:
        if self._stalled or len(self.jobs) >= max(self.capacity.cpus // self.width, 1):
            return None
        job = self.campaign.next_job(self.width, self.capacity.cpus)
        if job is None:
            self._stalled = True
            self.exhausted = not self.jobs
            return self.FINISHED if self.exhausted else None
        self.jobs[trial_id] = job
        self.most_at_once = max(self.most_at_once, len(self.jobs))
        return self.campaign.params(job)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Nothing is left to do: the scheduler or `Watch` has told the campaign."""

    def forget(self, trial_id: str) -> Job:
        """Free a job's place, and return it."""
        self._stalled = False
        return self.jobs.pop(trial_id)

    def save(self, checkpoint_path: str) -> None:
        """Nothing is saved here: a run resumes from its journal."""


class SharedASHA(Unsaved, FIFOScheduler):
    """Passes each report to the campaign, which asks the ASHA of the trial's own search."""

    def __init__(self, searcher: JobSearcher, rungs: dict[Search, Rungs]) -> None:
        super().__init__()
        self.searcher = searcher
        self.rungs = rungs
        self.failure: Exception | None = None

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        trial.config[WORK] = self.searcher.campaign.work(self.searcher.jobs[trial.trial_id])

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        job = self.searcher.jobs[trial.trial_id]
        with self.deferring_errors():
            if self.searcher.campaign.report(job, result[REPORT], self._is_promising):
                return self.CONTINUE
        return self.STOP

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """Leave the choice to Tune. FIFO's own takes a trial away from an actor that is still starting."""

    @contextlib.contextmanager
    def deferring_errors(self) -> Iterator[None]:
        """Keep an error for `Watch` to raise as it is. Raised here, Tune would bury it in its own."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def _is_promising(self, job: TrialJob, step: int) -> bool:
        return self.rungs[job.search].continues(job.trial, step)


class Watch(Unsaved, tune.Callback):
    """Notices lost trials and changes to the cluster, and shows the search trials to the user's trackers."""

    def __init__(self, scheduler: SharedASHA, trackers: list[tune.Callback]) -> None:
        self.scheduler = scheduler
        self.searcher = scheduler.searcher
        self.campaign = scheduler.searcher.campaign
        self.trackers = trackers
        self._deadlines: dict[str, tuple[float, float]] = {}  # trial id -> when it was last heard, and its timeout

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        work: Work = trial.config.pop(WORK)  # Tune keeps every config, which would pin the job's data
        self.searcher.jobs[trial.trial_id].began = time.monotonic()
        self._deadlines[trial.trial_id] = time.monotonic(), work.timeout
        self._tell_trackers("on_trial_start", iteration, trials, trial)

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict, **info: Any) -> None:
        self._deadlines[trial.trial_id] = time.monotonic(), self._deadlines[trial.trial_id][1]
        if result.pop(REPORT).error is None:
            self._tell_trackers("on_trial_result", iteration, trials, trial, result=result)

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        job = self.searcher.jobs[trial.trial_id]
        failed = isinstance(job, TrialJob) and job.trial.status == "failed"
        self._tell_trackers("on_trial_error" if failed else "on_trial_complete", iteration, trials, trial)
        self.searcher.forget(trial.trial_id)
        del self._deadlines[trial.trial_id]

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if trial.trial_id not in self.searcher.jobs:
            return
        if trial.config.pop(WORK, None) is None:
            self._tell_trackers("on_trial_error", iteration, trials, trial)
        job = self.searcher.forget(trial.trial_id)
        heard, timeout = self._deadlines.pop(trial.trial_id, (time.monotonic(), float("inf")))
        with self.scheduler.deferring_errors():
            if time.monotonic() - heard >= timeout:
                self.campaign.end(job, "failed", f"timed out: no report in {timeout:g} s")
            else:
                cause = str(trial.get_pickled_error() or "its process died").strip()[-1500:]
                self.campaign.lost(job, cause, self.searcher.most_at_once)

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if self.scheduler.failure:
            raise self.scheduler.failure
        self.campaign.recorder.check()
        if self.searcher.exhausted and not self.trackers:  # trackers' files are copied by Tune's own ending
            raise AllDone
        self.searcher.capacity.update(self.campaign.demand, self.searcher.width)

    def _tell_trackers(self, event: str, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        """A tracker that fails is dropped, since the journal has the results."""
        for tracker in self.trackers[:] if isinstance(self.searcher.jobs[trial.trial_id], TrialJob) else ():
            try:
                getattr(tracker, event)(iteration=iteration, trials=trials, trial=trial, **info)
            except Exception as error:
                self.trackers.remove(tracker)
                self.campaign.progress.say(f"{type(tracker).__name__} failed, and the run goes on without it: {error}")


def run_campaign(campaign: Campaign, capacity: Capacity, trackers: list[tune.Callback], tracker_folder: Path) -> None:
    """Run every job of the campaign. Files that trackers write are left in `tracker_folder`."""
    rungs = {search: Rungs(search) for search in campaign.searches}
    with tempfile.TemporaryDirectory(prefix="harness-") as scratch, _quiet():
        storage = str(tracker_folder.resolve()) if trackers else scratch
        while width := campaign.next_width():
            capacity.wait_for(width, campaign.demand)
            with contextlib.suppress(AllDone):
                _tuner(SharedASHA(JobSearcher(campaign, capacity, width), rungs), trackers, storage).fit()
        for tracker in trackers:
            tracker.on_experiment_end(trials=[])


def _tuner(scheduler: SharedASHA, trackers: list[tune.Callback], storage: str) -> tune.Tuner:
    searcher = scheduler.searcher
    # A sharded trial only waits for its shards, so it takes no CPU of its own.
    bundles = [{"CPU": 1.0}] if searcher.width == 1 else [{}, *[{"CPU": 1.0}] * searcher.width]
    return tune.Tuner(
        tune.with_resources(JobRunner, tune.PlacementGroupFactory(bundles)),
        tune_config=tune.TuneConfig(
            search_alg=searcher,
            scheduler=scheduler,
            num_samples=-1,
            reuse_actors=True,
            trial_name_creator=lambda trial: searcher.jobs[trial.trial_id].name,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=f"harness-{time.time_ns()}",
            storage_path=storage,
            verbose=0,
            callbacks=[Watch(scheduler, trackers)],
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),  # it would need a shared disk
        ),
    )


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Silence Tune for a block. The run has its own progress display."""
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, ("ray", "ray.tune", "ray.train", "ray.air")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        yield
