"""The one progress display: a live bar in a terminal, and a line per finished search in a log."""

import sys
from types import TracebackType

import rich.console
import rich.progress

from harness.search.experiment import Experiment
from harness.search.search import Search


class Progress:
    def __init__(self, experiments: list[Experiment], digits: int) -> None:
        self._searches = [search for experiment in experiments for search in experiment.searches.values()]
        self._budgets = {search: search.budget for search in self._searches}
        self._done = dict.fromkeys(self._searches, 0)
        self._digits = digits
        self._console = rich.console.Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(24),
            rich.progress.MofNCompleteColumn(),
            "trials,",
            rich.progress.TimeRemainingColumn(compact=True),
            "left",
            rich.progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=3600,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("", total=None)

    def __enter__(self) -> "Progress":
        self._bar.start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._bar.stop()

    def update(self, changed: Search | None) -> None:
        """Count the trials of this search again, or of all."""
        for search in [changed] if changed else self._searches:
            self._done[search] = sum(trial.status != "running" for trial in search.trials)
            self._budgets[search] = search.budget
        done, total = sum(self._done.values()), sum(self._budgets.values())
        self._bar.update(self._task, completed=done, total=total)
        if changed and (ranking := changed.ranking):
            best = f"{changed.name}: best so far {ranking[0].scores[changed.best_step(ranking[0])]:.{self._digits}f}"
            self._bar.update(self._task, description=best)
            if changed.searched and not self._console.is_terminal:
                left = self._bar.tasks[0].time_remaining
                self._console.print(f"{done}/{total} trials, about {left or 0:.0f} s left. {best}", soft_wrap=True)
