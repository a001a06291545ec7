"""The one progress display: a live bar in a terminal, and a line per finished search in a log."""

import sys
import time
from typing import Self

import rich.console
import rich.progress

from harness.search.search import Search, Trial

_REFRESH_SECONDS = 0.25


class Progress:
    """Counts ended trials, and shows each stage's first failure.

    Args:
        digits: How many decimals a score gets.
    """

    def __init__(self, searches: list[Search], digits: int) -> None:
        self._searches = searches
        self._digits = digits
        self._shown_failures: set[str] = set()
        self._announced: set[Search] = set()
        self._refreshed = 0.0
        self._console = rich.console.Console(
            file=sys.stderr, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
        )
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(24),
            rich.progress.MofNCompleteColumn(),
            "trials,",
            rich.progress.TimeRemainingColumn(compact=True),
            "left",
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=1 / _REFRESH_SECONDS,
            speed_estimate_period=3600,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
        for search in self._searches:
            if failed := search.ended["failed"]:
                self.say(
                    f"{search.name}: {failed} of {len(search.trials)} trials failed; trials.parquet has the errors."
                )

    def say(self, text: str) -> None:
        """Print a line above the bar."""
        self._console.print(text)

    def update(self, search: Search | None = None, ended: Trial | None = None) -> None:
        """Count the trials again, after one of `search` has `ended`."""
        if search and ended and ended.error and search.stage.name not in self._shown_failures:
            self._shown_failures.add(search.stage.name)
            self.say(f"{ended.trial_id} failed. Later failures of this stage are counted, not shown.\n{ended.error}")
        is_news = search is not None and search.searched and search not in self._announced
        if not is_news and time.monotonic() - self._refreshed < _REFRESH_SECONDS:
            return
        self._refreshed = time.monotonic()
        done, total = sum(s.ended.total() for s in self._searches), sum(s.budget for s in self._searches)
        self._bar.update(self._task, completed=done, total=total)
        if not (search and search.ranking):
            return
        best = f"{search.name}: best so far {search.best_score(search.ranking[0]):.{self._digits}f}"
        if failed := search.ended["failed"]:
            best += f", {failed} failed"
        self._bar.update(self._task, description=best)
        if is_news:
            self._announced.add(search)
            if not self._console.is_terminal:
                self.say(f"{done}/{total} trials, about {self._bar.tasks[0].time_remaining or 0:.0f} s left. {best}")
