"""Runs a campaign on Ray Tune.

All searches of one width share a single `Tuner`, so actors start once and no core idles between
searches. The searcher hands out the campaign's jobs, and the scheduler keeps one ASHA per search.
"""

import contextlib
import io
import logging
import tempfile
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler, TrialScheduler

from harness.cli import RunError
from harness.engine.cluster import cpu_count
from harness.engine.dispatcher import Dispatcher
from harness.engine.trainable import Envelope, JobRunner
from harness.search.experiment import Job
from harness.search.work import Outcome

_RECOUNT_SECONDS = 2
_RETRAINING_ALLOWANCE = 20  # a winner does every rung, and its handover, before it reports
_PATIENCE_SECONDS = 60  # for a lost node to come back, when the rest cannot hold one trial


@dataclass
class Flight:
    job: Job
    order: Envelope
    last_heard: float | None = None  # None until an actor has it
    timed_out: bool = False


class Pass:
    """One `Tuner`'s jobs in flight: what its searcher, scheduler and callback share."""

    def __init__(self, dispatcher: Dispatcher, width: int) -> None:
        self.dispatcher = dispatcher
        self.campaign = dispatcher.campaign
        self.width = width
        self.flights: dict[str, Flight] = {}
        self.stalled = False  # asking again is pointless until some job ends
        self.slots = cpu_count() // width
        self.counted = self.last_had_room = time.monotonic()
        self.most_in_flight = 0
        self.failure: BaseException | None = None

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        if self.stalled or len(self.flights) >= max(self.slots, 1):
            return None
        job = self.dispatcher.next_job(self.width)
        if job is None:
            self.stalled = True
            return None if self.flights else tune.search.Searcher.FINISHED
        self.flights[trial_id] = flight = Flight(job, Envelope(job.order(job.experiment.share(ray.put))))
        self.most_in_flight = max(self.most_in_flight, len(self.flights))
        return {"order": flight.order, "width": self.width}

    def heard(self, trial_id: str, outcome: Outcome) -> bool:
        """Whether the job goes on."""
        flight = self.flights[trial_id]
        flight.last_heard = time.monotonic()
        if not (goes_on := self.dispatcher.heard(flight.job, outcome)):
            self.land(trial_id)
        return goes_on

    def lost(self, trial_id: str, cause: str) -> None:
        flight = self.land(trial_id)
        if flight.timed_out:
            self.campaign.end(flight.job, "failed", f"timed out: no report in {self._time_allowed(flight.job):g} s")
        else:
            self.campaign.lost(flight.job, cause, self.most_in_flight)

    def land(self, trial_id: str) -> Flight:
        self.stalled = False
        self.flights[trial_id].order.take()  # Tune keeps every config, which would pin its data
        return self.flights.pop(trial_id)

    @contextlib.contextmanager
    def deferring_errors(self) -> Iterator[None]:
        """Tune would bury them in its own; `watch` raises them as they are."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def _time_allowed(self, job: Job) -> float:
        return self.campaign.config.engine.timeout * (1 if job.rank is None else _RETRAINING_ALLOWANCE)

    def watch(self, trials: list[Any]) -> None:
        if self.failure:
            raise self.failure
        self.campaign.publisher.check()
        now = time.monotonic()
        if now - self.counted < _RECOUNT_SECONDS:
            return
        self.counted, self.slots = now, cpu_count() // self.width
        if self.slots:
            self.last_had_room = now
        elif now - self.last_had_room > _PATIENCE_SECONDS:
            raise RunError(f"the cluster has shrunk to {cpu_count()} CPUs, and a trial needs {self.width}.")
        for trial in trials:
            flight = self.flights.get(trial.trial_id)
            if flight and flight.last_heard and now - flight.last_heard > self._time_allowed(flight.job):
                flight.timed_out = True
                ray.kill(trial.temporary_state.ray_actor)


class _Unsaved:
    """Tune checkpoints its plug-ins by pickling them. The journal does that job."""

    def __init__(self, state: Pass) -> None:
        super().__init__()
        self.state = state

    def __getstate__(self) -> dict[str, Any]:
        return {}


class JobSearcher(_Unsaved, tune.search.Searcher):
    def suggest(self, trial_id: str) -> Any:
        return self.state.suggest(trial_id)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The scheduler and the callback have already passed it on."""

    def save(self, checkpoint_path: str) -> None:
        """See `_Unsaved`."""


class SharedASHA(_Unsaved, FIFOScheduler):
    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        with self.state.deferring_errors():
            if self.state.heard(trial.trial_id, result["outcome"].take()):
                return TrialScheduler.CONTINUE
        return TrialScheduler.STOP

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """FIFO's choice takes a trial away from an actor that is still starting, so that it never starts."""


class Watch(_Unsaved, tune.Callback):
    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self.state.flights[trial.trial_id].last_heard = time.monotonic()

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if trial.trial_id in self.state.flights:
            with self.state.deferring_errors():
                self.state.lost(trial.trial_id, str(trial.get_pickled_error() or "its process died").strip()[-1500:])

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self.state.watch(trials)


def run_campaign(dispatcher: Dispatcher, user_modules: list[ModuleType]) -> None:
    for module in user_modules:  # so that no node needs the user's files
        ray.cloudpickle.register_pickle_by_value(module)
    for name in ("ray", "ray.tune", "ray.train", "ray.air"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    while width := dispatcher.campaign.next_width():
        _run_pass(Pass(dispatcher, width))


def _run_pass(state: Pass) -> None:
    width = state.width
    # A sharded trial only waits for its shards, so it takes no CPU of its own.
    bundles = [{"CPU": 1.0}] if width == 1 else [{}, *[{"CPU": 1.0}] * width]
    with (
        tempfile.TemporaryDirectory(prefix="harness-") as scratch,
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        tune.Tuner(
            tune.with_resources(JobRunner, tune.PlacementGroupFactory(bundles)),
            tune_config=tune.TuneConfig(
                search_alg=JobSearcher(state),
                scheduler=SharedASHA(state),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=f"harness-{time.time_ns()}",
                storage_path=scratch,
                verbose=0,
                callbacks=[Watch(state)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),  # it would need a shared disk
            ),
        ).fit()
