"""What a task's sections of the report are given."""

from typing import Any, Protocol

import pandas as pd


class Results(Protocol):
    """One data set's results, from one run or from several on the same splits."""

    @property
    def name(self) -> str:
        """The data set's."""

    @property
    def config(self) -> dict[str, Any]:
        """The first run's resolved config."""

    @property
    def methods(self) -> list[str]:
        """Those that have a leaderboard row, in the table's order."""

    @property
    def board(self) -> pd.DataFrame:
        """The leaderboard: a row per seed and method."""

    def table(self, name: str) -> pd.DataFrame:
        """A table of an `Evaluation` or an `Analysis`, with `seed` and `method` columns; empty if there is none."""
