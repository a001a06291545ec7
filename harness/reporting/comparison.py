"""Leaderboards from one or more runs, paired wherever their splits are the same."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.reporting.significance import Interval, paired_interval
from harness.store.folder import RunFolder
from harness.tasks import entry_of
from trials.paper import Paper


@dataclass(frozen=True)
class Member:
    """One run's data set in a comparison."""

    folder: RunFolder
    dataset: dict[str, Any]
    labels: dict[str, str]  # its stages -> their names in the comparison

    def table(self, name: str) -> pd.DataFrame:
        rows = self.folder.table(name)
        if "trial_id" in rows:  # two runs number their trials alike
            rows = rows.assign(trial_id=f"{self.folder.path} " + rows["trial_id"])
        if rows.empty or "dataset" not in rows:
            return rows
        rows = rows[rows["dataset"] == self.dataset["name"]]
        return rows.assign(method=rows["method"].map(self.labels)).dropna(subset="method") if "method" in rows else rows


@dataclass
class Comparison:
    """The runs that share one data set and its splits."""

    members: list[Member] = field(default_factory=list)
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def dataset(self) -> dict[str, Any]:
        return self.members[0].dataset

    @property
    def config(self) -> dict[str, Any]:
        return self.members[0].folder.record["config"]

    @property
    def paper(self) -> Paper:
        return entry_of(self.config["task"]).paper

    @property
    def name(self) -> str:
        return self.dataset["name"] + " (synthetic)" * self.dataset["synthetic"]

    @property
    def title(self) -> str:
        seeds = self.config["seeds"]
        if not self.dataset["stages"]:
            return f"{self.name}: no leaderboard"
        return f"{self.name}: test {self.paper.metric}, {self.dataset['split']} split, {seeds} seed{'s' * (seeds > 1)}"

    def table(self, name: str) -> pd.DataFrame:
        """A table of all members. One that is about the data, not a method, is the same in each."""
        if name not in self._tables:
            tables = [rows for member in self.members if len(rows := member.table(name))] or [pd.DataFrame()]
            of_methods = "method" in tables[0] or name == "steps"
            self._tables[name] = pd.concat(tables, ignore_index=True) if of_methods else tables[0]
        return self._tables[name]

    @cached_property
    def board(self) -> pd.DataFrame:
        return self.table("leaderboard")

    @cached_property
    def methods(self) -> list[str]:
        done = set(self.board["method"]) if len(self.board) else set()
        return [label for member in self.members for label in member.labels.values() if label in done]

    @cached_property
    def too_small(self) -> bool:
        splits = self.table("splits")
        return bool(len(splits) and splits["too_small"].any())

    @cached_property
    def scores(self) -> pd.Series:
        """Each method's mean test score."""
        return self.board.groupby("method")["test"].mean()

    @cached_property
    def published(self) -> dict[str, float]:
        """The paper's figures, if both the data and the kind of split are its own."""
        return self.paper.figures(self.dataset["published_as"], self.dataset["split"])

    def spell(self, score: float) -> str:
        return "" if pd.isna(score) else f"{score:.{self.paper.digits}f}"

    def best(self, among: list[str]) -> str | None:
        """The best of these methods by mean validation score: the test split chooses nothing."""
        return str(self.board.groupby("method")["valid"].mean()[among].idxmax()) if among else None

    def origin(self, method: str) -> str:
        """Whose method it is: `paper's`, `ours` or `user's`."""
        member, name = next((m, name) for m in self.members for name, label in m.labels.items() if label == method)
        if member.dataset["stages"][name]["class"] not in entry_of(self.config["task"]).methods:
            return "user's"
        return "paper's" if name in (*self.paper.methods, *self.paper.variants) else "ours"

    @cached_property
    def _progress(self) -> list[str]:
        """A line for each search of an unfinished run that has begun, and has trials left."""
        lines = []
        for member in [member for member in self.members if not member.folder.finished]:
            budgets = {label: member.dataset["stages"][name]["trials"] for name, label in member.labels.items()}
            done = set(zip(self.board["method"], self.board["seed"], strict=True)) if len(self.board) else set()
            trials = member.table("trials")
            for (method, seed), own in trials.groupby(["method", "seed"], sort=False) if len(trials) else ():
                ended = np.count_nonzero(own["status"] != "interrupted")
                if (method, seed) not in done and ended < budgets[method]:
                    best = (
                        f"; best validation score so far {self.spell(own['valid'].max())}"
                        if own["valid"].count()
                        else ""
                    )
                    lines.append(
                        f"In progress: {method}, seed {seed}: {ended} of at most {budgets[method]} trials{best}."
                    )
        return lines

    @cached_property
    def _paired(self) -> pd.DataFrame:
        return (
            self.board.merge(self.table("influence"), on=["method", "seed"]).set_index(["method", "seed"]).sort_index()
        )

    def difference(self, better: str, worse: str, comparisons: int) -> Interval | None:
        """On the seeds that both have finished."""
        ours, theirs = self._paired.loc[better].align(self._paired.loc[worse], join="inner", axis=0)
        if ours.empty:
            return None
        influence = np.stack(ours["buckets"].tolist()) - np.stack(theirs["buckets"].tolist())
        return paired_interval((ours["test"] - theirs["test"]).to_numpy(), influence, comparisons)

    def sign(self, interval: Interval | None) -> int:
        return interval.sign if interval and not self.too_small else 0

    def warnings(self) -> list[str]:
        unfinished = [member.folder.path.name for member in self.members if not member.folder.finished]
        found = [f"The run {name} is unfinished: methods or seeds may be missing." for name in unfinished]
        found += self._progress
        if self.dataset["synthetic"]:
            found.append("This data is synthetic, so these scores are no evidence of accuracy.")
        if self.too_small and self.methods:
            found.append("The test split is so small that the result is too uncertain to rank the methods.")
        return found + self.dataset["notes"]


def _same(first: dict[str, Any] | None, second: dict[str, Any]) -> bool:
    return first is not None and all(first[key] == second[key] for key in ("class", "space"))


def compare(folders: list[RunFolder]) -> list[Comparison]:
    comparisons: dict[tuple[Any, ...], Comparison] = {}
    for number, folder in enumerate(folders, 1):
        config = folder.record["config"]
        for position, dataset in enumerate(folder.record["datasets"]):
            key = (config["task"], dataset["split"], config["first_seed"], config["seeds"], dataset["splits"])
            earlier = comparisons.setdefault(key, Comparison()).members
            labels = {}
            for name, spec in dataset["stages"].items():
                twins = [member for member in earlier if name in member.labels.values()]
                if not twins:
                    labels[name] = name
                elif not (
                    spec["always"] and twins[0].folder.finished and _same(twins[0].dataset["stages"].get(name), spec)
                ):
                    suffix = folder.path.resolve().name
                    taken = any(f"{name} ({suffix})" in member.labels.values() for member in earlier)
                    labels[name] = f"{name} ({suffix} {number}.{position})" if taken else f"{name} ({suffix})"
            earlier.append(Member(folder, dataset, labels))
    return list(comparisons.values())
