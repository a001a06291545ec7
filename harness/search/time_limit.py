"""Sharing `--time-limit` among the searches."""

import math
import time

from harness.search.search import Search

_SEARCHING_SHARE = 0.8  # of the time left; the rest is for training the winners again


class TimeLimit:
    """Ends each search when it has had its share, but never before it has a trial that may win.

    Args:
        seconds: The limit, or None.
        began: When the command began, by `time.monotonic`.
    """

    def __init__(self, seconds: float | None, began: float) -> None:
        self.deadline = began + seconds if seconds else math.inf

    @property
    def passed(self) -> bool:
        return time.monotonic() > self.deadline

    def apply(self, searches: list[Search], cpus: int) -> list[Search]:
        """Mark those that have had their share as out of time, and return them.

        The searches that still have trials to run get equal shares, so what a short one leaves goes to the rest.
        """
        if self.deadline == math.inf:
            return []
        unfinished = [s for s in searches if len(s.trials) < s.budget and not any(link.failure for link in s.lineage)]
        left = max(self.deadline - time.monotonic(), 0) * cpus * _SEARCHING_SHARE
        share = (left + sum(search.busy_seconds for search in unfinished)) / max(len(unfinished), 1)
        spent = [s for s in unfinished if self.passed or s.busy_seconds >= share]
        stopped = [search for search in spent if search.ranking or (self.passed and search.ended.total() >= 10)]
        for search in stopped:
            search.out_of_time = True
            if not search.ranking and search.searched:
                search.failure = f"none of its {len(search.trials)} trials succeeded within the time limit."
        return stopped
