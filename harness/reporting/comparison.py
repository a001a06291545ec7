"""Leaderboards from one or more runs, paired wherever their splits are the same."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.reporting.significance import Interval, paired_interval
from harness.store.folder import RunFolder
from harness.tasks import entry_of
from trials.paper import BEST, Claim, Paper


@dataclass(frozen=True)
class Verdict:
    claim: Claim
    interval: Interval
    outcome: str  # holds, reversed or too close to call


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
    members: list[Member] = field(default_factory=list)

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
        return f"{self.name}: test {self.paper.metric}, {self.dataset['split']} split, {seeds} seed{'s' * (seeds > 1)}"

    def table(self, name: str) -> pd.DataFrame:
        """A table of all members. One that is about the data, not a method, is the same in each."""
        tables = [rows for member in self.members if len(rows := member.table(name))]
        if not tables:
            return pd.DataFrame()
        return pd.concat(tables, ignore_index=True) if "method" in tables[0] or name == "steps" else tables[0]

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

    def best(self, besides: str | None = None) -> str | None:
        """By mean validation score: the test split chooses nothing."""
        others = [method for method in self.methods if method != besides]
        return str(self.board.groupby("method")["valid"].mean()[others].idxmax()) if others else None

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

    def verdicts(self) -> list[Verdict]:
        claims = [
            Claim(claim.text, self.best(claim.worse) or "", claim.worse) if claim.better == BEST else claim
            for claim in self.paper.claims
        ]
        claims = [claim for claim in claims if claim.better in self.methods and claim.worse in self.methods]
        return [
            Verdict(claim, interval, ("too close to call", "holds", "reversed")[self.sign(interval)])
            for claim in claims
            if (interval := self.difference(claim.better, claim.worse, len(claims)))
        ]

    def warnings(self) -> list[str]:
        unfinished = [member.folder.path.name for member in self.members if not member.folder.finished]
        found = [f"The run {name} is unfinished: methods or seeds may be missing." for name in unfinished]
        if self.dataset["synthetic"]:
            found.append("This data is synthetic, so these scores are no evidence of accuracy.")
        if self.too_small:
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
