"""How many CPUs the run has, and asking an autoscaler for those that it could use."""

import math
import time
from collections.abc import Callable

from ray.autoscaler.sdk import request_resources

from harness.cli import RunError
from harness.config import Engine
from harness.engine.cluster import cpu_count

_RECOUNT_SECONDS = 2
_REMINDER_SECONDS = 30


class Capacity:
    """The cluster's CPUs, counted every few seconds.

    Args:
        elastic: Whether the cluster may grow, which embedded Ray does not.
        say: Prints a line of progress.
    """

    def __init__(self, engine: Engine, elastic: bool, say: Callable[[str], None]) -> None:
        self._most = engine.cpus or math.inf
        self._patience = engine.patience
        self._elastic = elastic
        self._say = say
        self._requested = 0
        self._counted = self._reminded = -math.inf
        self._last_had_room = time.monotonic()
        self.cpus = int(min(cpu_count(), self._most))

    def update(self, demand: Callable[[], int], width: int) -> None:
        """Count again and ask for `demand()` CPUs, if it is time to. Gives up if a job of `width` CPUs never fits."""
        now = time.monotonic()
        if not self._elastic or now - self._counted < _RECOUNT_SECONDS:
            return
        before, self._counted, self.cpus = self.cpus, now, int(min(cpu_count(), self._most))
        self._request(int(max(min(demand(), self._most), width)))
        if self.cpus != before:
            self._say(f"The cluster now has {self.cpus} CPUs.")
        if self.cpus >= width:
            self._last_had_room = now
        elif now - self._last_had_room > self._patience:
            raise RunError(
                f"the cluster has had {self.cpus} CPUs for {self._patience:g} s, and a trial needs {width}. "
                "See `ray status`; lower --shards, or raise engine.patience."
            )
        elif now - self._reminded > _REMINDER_SECONDS:
            self._reminded = now
            self._say(
                f"Waiting for nodes: a trial needs {width} CPUs, and the cluster has {self.cpus}. "
                f"Asked the autoscaler for {self._requested}."
            )

    def wait_for(self, width: int, demand: Callable[[], int]) -> None:
        """Return when a job of `width` CPUs fits."""
        self._last_had_room = time.monotonic()
        self.update(demand, width)
        while self.cpus < width:
            time.sleep(0.2)
            self.update(demand, width)

    def close(self) -> None:
        """Let the cluster shrink again."""
        if self._elastic:
            self._request(0)

    def _request(self, cpus: int) -> None:
        if cpus != self._requested:
            self._requested = cpus
            request_resources(num_cpus=cpus)
