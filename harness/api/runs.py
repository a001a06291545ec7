"""A run folder, as DataFrames."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from harness.api.answers import Location, Predictor
from harness.reporting.comparison import compare
from harness.search.stages import match_name
from harness.store.folder import RunFolder
from trials.errors import InputError


class Run:
    """The results in a run folder. It can be passed wherever a run's path is wanted.

    Args:
        path: The run folder.
    """

    def __init__(self, path: Location) -> None:
        self.path = Path(path).resolve()
        RunFolder.open(self.path)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    @property
    def leaderboard(self) -> pd.DataFrame:
        """A row per data set, seed and method."""
        return self.table("leaderboard")

    @property
    def trials(self) -> pd.DataFrame:
        """A row per trial."""
        return self.table("trials")

    @property
    def predictions(self) -> pd.DataFrame:
        """A row per test row, seed and method."""
        return self.table("predictions")

    def table(self, name: str) -> pd.DataFrame:
        """Any table of the run folder by `name`, such as `steps` or one under analysis/."""
        return RunFolder.open(self.path).table(name)

    def embeddings(self, method: str, **options: Any) -> dict[str, pd.DataFrame]:
        """The vectors that `method` learned, with their ids. `options` are those of `Predictor`."""
        return Predictor(self.path, method, **options).embeddings()

    def compare(self, *others: Location, baseline: str) -> pd.DataFrame:
        """Each method's test score minus that of `baseline`, paired row by row, with its interval.

        Args:
            others: Further runs on the same data, split and seeds.
            baseline: The method to compare with.
        """
        folders = [RunFolder.open(Path(run)) for run in (self, *others)]
        comparisons = compare(folders)
        if len(comparisons) > len(folders[0].record["datasets"]):
            raise InputError("the runs differ in their data, split or seeds, so their scores cannot be paired.")
        rows = []
        for comparison in comparisons:
            reference = match_name(baseline, comparison.methods, "baseline")
            for method in [method for method in comparison.methods if method != reference]:
                if interval := comparison.difference(method, reference, len(comparison.methods) - 1):
                    verdict = ("undecided", "better", "worse")[comparison.sign(interval)]
                    rows.append((comparison.name, method, interval.estimate, interval.low, interval.high, verdict))
        return pd.DataFrame(rows, columns=["dataset", "method", "difference", "low", "high", "verdict"])
