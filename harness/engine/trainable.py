"""The Tune actor. One actor runs job after job, of any search, and keeps its data and shards between them."""

import faulthandler
import gc
import io
import math
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from typing import Any

import ray
from ray import tune

from harness.engine.cluster import set_up_worker
from harness.engine.workers import RayWorkers
from harness.search.work import Report, Work
from trials.errors import ContractError
from trials.workers import LocalWorkers

WORK, REPORT = "__work__", "__report__"
"""What travels beside a trial's parameters and its results. Both are taken out before Tune's callbacks see them."""

_MOST_LOG_CHARACTERS = 100_000  # per rung

# For each argument, the latest values, with whatever trials have computed `once` from them.
_fetch: dict[str, Any] = defaultdict(lambda: lru_cache(maxsize=2)(ray.get))


class JobRunner(tune.Trainable):
    """A `step` runs to the next rung, and reports `valid` and `step`."""

    def setup(self, config: dict[str, Any]) -> None:
        set_up_worker()
        cpus = round(self.trial_resources.required_resources["CPU"]) if self.trial_resources else 1
        self.workers = RayWorkers(cpus) if cpus > 1 else LocalWorkers()
        self.node = ray.util.get_node_ip_address()
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.work: Work = new_config.pop(WORK)
        self.params = dict(new_config)
        self.reports: Iterator[Report] | None = None
        return True

    def step(self) -> dict[str, Any]:
        printed = io.StringIO()
        with redirect_stdout(printed), redirect_stderr(printed), _ended_after(self.work.timeout):
            report = self._next_report()
        report.log = printed.getvalue()[-_MOST_LOG_CHARACTERS:]
        report.nodes = frozenset({self.node, *getattr(self.workers, "nodes", ())})
        valid = math.nan if report.valid is None else report.valid
        return {"valid": valid, "step": report.step, "timesteps_total": report.step, REPORT: report}

    def _forget_earlier_jobs(self) -> None:
        """Free what trials have kept for later ones."""
        _fetch.clear()
        self.workers = LocalWorkers()
        gc.collect()

    def _next_report(self) -> Report:
        try:
            if self.reports is None:
                if self.work.needs_room:
                    self._forget_earlier_jobs()
                shared = {name: _fetch[name](handle) for name, handle in self.work.shared.items()}
                self.reports = self.work.run(self.params, self.workers, **shared)
            return next(self.reports)
        except Exception as error:
            if _is_loss(error):
                raise  # Tune then replaces this actor and its shards, and the job is tried again
            return Report(error=traceback.format_exc(limit=-8), breaks_contract=isinstance(error, ContractError))


@contextmanager
def _ended_after(seconds: float) -> Iterator[None]:
    """End this process if the block takes longer, even if it hangs in C with the GIL held."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _is_loss(error: BaseException) -> bool:
    """Whether a process died, as opposed to a method raising in it."""
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    return isinstance(error, ray.exceptions.RayError)
