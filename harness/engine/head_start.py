"""Embedded Ray takes seconds to start, mostly waiting. Meanwhile the driver runs the first light trials itself."""

import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harness.engine.dispatcher import Dispatcher
from harness.search.experiment import Job
from harness.search.work import Outcome, carry_out, describe_error
from trials.workers import LocalWorkers

_MOST_THREADS = 4  # more would wait for the GIL
_GRACE_SECONDS = 0.5  # for the trials under way, before they are handed to Ray
_OPENING_TRIALS, _OPENING_SECONDS = 16, 2.5  # enough to find a good region
_NODE = frozenset({"127.0.0.1"})


@contextmanager
def head_start(dispatcher: Dispatcher, cpus: int) -> Iterator[None]:
    """Run trials in threads for as long as the block takes. The block must leave the campaign alone."""
    runners = _Runners(dispatcher)
    threads = [threading.Thread(target=runners.run, daemon=True) for _ in range(min(cpus, _MOST_THREADS))]
    try:
        for thread in threads:
            thread.start()
        if 0 < cpus <= _MOST_THREADS:  # no core is spare, so starting Ray sooner would only put off the first answers
            runners.opened.wait(_OPENING_SECONDS)
        yield
        runners.taking = False
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())
    finally:
        runners.dismiss()
    if runners.failure:
        raise runners.failure


class _Runners:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.taking = True
        self.failure: Exception | None = None
        self.opened = threading.Event()
        self._taken = 0
        self._under_way: set[Job] = set()
        self._lock = threading.Lock()

    def run(self) -> None:
        workers, data = LocalWorkers(), None
        try:
            while job := self._take():
                assert job.experiment.prepared
                data = data or _as_workers_see(job.experiment.prepared.data)
                for outcome in _outcomes(job, data, workers):
                    if not self._tell(job, outcome):
                        break
        except Exception as error:
            self.taking, self.failure = False, error
        self.opened.set()

    def dismiss(self) -> None:
        """A thread cannot be stopped, but from here on it is not heard."""
        with self._lock:
            self.taking = False
            while self._under_way:
                self.dispatcher.campaign.give_back(self._under_way.pop())

    def _take(self) -> Job | None:
        with self._lock:
            try:
                job = self.dispatcher.next_job(1, light_only=True) if self.taking else None
            except Exception:
                self.taking = False  # before another thread journals the next trial, and leaves a gap in the numbers
                raise
            if job:
                self._under_way.add(job)
                self._taken += 1
            if self._taken > _OPENING_TRIALS:
                self.opened.set()
            return job

    def _tell(self, job: Job, outcome: Outcome) -> bool:
        with self._lock:
            if job in self._under_way and not self.dispatcher.heard(job, outcome):
                self._under_way.remove(job)
            return job in self._under_way


def _outcomes(job: Job, data: Any, workers: LocalWorkers) -> Iterator[Outcome]:
    try:
        for report in carry_out(job.order(), data, {}, workers):
            yield Outcome(report, None, _NODE)
    except Exception:
        yield Outcome(None, describe_error(), _NODE)


def _as_workers_see(data: Any) -> Any:
    """Its own object on the same memory, read-only, so that the kernels are those compiled for workers."""
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(data, 5, buffer_callback=buffers.append)
    return pickle.loads(frame, buffers=[buffer.raw().toreadonly() for buffer in buffers])
