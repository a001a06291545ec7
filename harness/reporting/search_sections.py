"""How the searches went."""

import json
import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from harness.reporting.comparison import Comparison, Member
from trials.presenting.drawing import COLOURS, Grid, Picture, Section, canvas, colour_of, legend_above, plot
from trials.presenting.spelling import spell

_TOP_TRIALS = 3
_FEWEST_TO_PLOT, _MOST_PLOTTED = 8, 300  # trials
_PANELS_ACROSS = 3
_EDGE = 0.02  # of a range's width


def sections(comparison: Comparison) -> list[Section]:
    """An overview, then a section per searched stage."""
    if comparison.table("steps").empty:
        return []
    return [
        _overview(comparison),
        *(section for member in comparison.members for section in _stages(comparison, member)),
    ]


def _overview(comparison: Comparison) -> Section:
    trials, steps, methods = comparison.table("trials"), comparison.table("steps"), comparison.methods
    seed = trials["seed"].min()
    figure, axes = plot("seconds since the searches began", f"best validation {comparison.paper.metric}", legend=True)
    ended = steps.groupby("trial_id")["time"].max()
    for method in methods:
        own = trials[(trials["method"] == method) & (trials["seed"] == seed) & (trials["status"] == "completed")]
        best = own.assign(time=own["trial_id"].map(ended)).sort_values("time").set_index("time")["valid"].cummax()
        axes.plot(
            best,
            drawstyle="steps-post",
            marker="o",
            markersize=3,
            markevery=[-1] * bool(len(best)),
            color=colour_of(method, methods),
            label=method,
        )
    if methods:
        legend_above(axes)
    counts = pd.crosstab(trials["method"], trials["status"])
    counts = counts.loc[
        [name for member in comparison.members for name in member.labels.values() if name in counts.index]
    ]
    return Section(
        "All searches",
        pictures=[Picture("best-against-time", f"The best completed trial against time, seed {seed}.", figure)],
        grids=[
            Grid(
                "Trials by outcome, all seeds. ASHA stopped the pruned ones early.",
                ["stage", *counts.columns],
                counts.reset_index().to_numpy().tolist(),
            )
        ],
    )


def _stages(comparison: Comparison, member: Member) -> list[Section]:
    trials, steps, board = (member.table(name) for name in ("trials", "steps", "leaderboard"))
    found = []
    for name, label in member.labels.items() if len(trials) else ():
        spec = member.dataset["stages"][name]
        space = {key: domain for key, domain in spec["space"].items() if isinstance(domain, dict | list)}
        own = trials[trials["method"] == label].dropna(subset="valid")
        if space and len(own):
            own = own[own["seed"] == own["seed"].min()]
            chosen = [
                json.loads(chain).get(name) for chain in board.loc[board["seed"] == own["seed"].iloc[0], "params"]
            ]
            own = own.assign(own=[json.loads(chain)[name] for chain in own["params"]])
            ranked = board[(board["method"] == label) & (board["seed"] == own["seed"].iloc[0])]
            is_chosen = own["params"].isin(ranked["params"]) if len(ranked) else own["own"].map(chosen.__contains__)
            score = (
                f"validation {spec.get('score_name') or comparison.paper.metric}"
                if "step_name" in spec
                else "validation score"
            )
            stage = _Stage(
                label, space, own.assign(chosen=is_chosen), steps[steps["trial_id"].isin(own["trial_id"])], score
            )
            found.append(stage.section(spec.get("step_name", "steps"), comparison.paper.digits))
    return found


class _Stage:
    """One stage's trials on the first seed."""

    def __init__(self, name: str, space: dict[str, Any], trials: pd.DataFrame, steps: pd.DataFrame, score: str) -> None:
        self.name, self.space, self.steps, self.score = name, space, steps, score
        self.trials = trials.sort_values(["chosen", "last_step", "valid"], ascending=False, kind="stable")
        self.stopped = (self.trials["status"] == "pruned").to_numpy()
        self.places = pd.DataFrame(
            {key: [_place(domain, own[key]) for own in self.trials["own"]] for key, domain in space.items()}
        )
        floor, ceiling = steps["valid"].quantile([0.1, 1])
        margin = 0.08 * (ceiling - floor) or 0.001
        self.limits = floor - margin, ceiling + margin

    def section(self, step_name: str, digits: int) -> Section:
        seed, pictures = self.trials["seed"].iloc[0], []
        if self.steps["step"].nunique() > 1:
            caption = f"Each trial's score at each rung, seed {seed}. The worst lie below the frame."
            pictures.append(Picture(f"{self.name} rungs", caption, self._rungs(step_name)))
        if len(self.trials) >= _FEWEST_TO_PLOT:
            shown = slice(None, None, -(-len(self.trials) // _MOST_PLOTTED))
            panels = _panels(
                self.space, self.places[shown], self.trials["valid"].to_numpy()[shown], self.stopped[shown], self.limits
            )
            caption = f"The {self.score} against each parameter; grey trials were stopped."
            pictures.append(Picture(f"{self.name} parameters", caption, panels))
        best = self.trials["own"].iloc[0]
        at_edge = [
            f"{key} = {spell(best[key])}"
            for key, domain in self.space.items()
            if isinstance(domain, dict) and abs(self.places[key][0] - 0.5) > 0.5 - _EDGE
        ]
        remarks = [
            f"The best trial lies on the edge of its range in {', '.join(at_edge)}. A wider range may do better."
        ]
        return Section(self.name, remarks if at_edge else [], pictures, [self._top_trials(digits)])

    def _top_trials(self, digits: int) -> Grid:
        top, importance = self.trials.head(_TOP_TRIALS), self._importance()
        header = ["", *("chosen" if chosen else f"no. {rank}" for rank, chosen in enumerate(top["chosen"], 1))]
        rows = [
            [self.score, *(f"{valid:.{digits}f}" for valid in top["valid"])],
            ["status", *top["status"]],
            ["steps", *top["steps"]],
        ]
        rows += [[key, *(spell(own[key]) for own in top["own"])] for key in self.space]
        caption = (
            f"The chosen trial of seed {top['seed'].iloc[0]}, then those that got furthest. trials.parquet has "
            "every digit."
        )
        if importance:
            header, rows = (
                [*header, "importance"],
                [[*row, f"{importance[row[0]]:.0%}" if row[0] in importance else ""] for row in rows],
            )
            caption += " Importance is the share of the first rung's ranking that a parameter explains alone."
        return Grid(caption, header, rows)

    def _importance(self) -> dict[str, float]:
        """Adjusted R² of a parabola in each parameter. Every trial has a first rung, so no pruning biases it."""
        first = self.steps[self.steps["step"] == self.steps["step"].min()].set_index("trial_id")["valid"]
        rank, found = self.trials["trial_id"].map(first).rank().to_numpy(), {}
        for key, place in self.places.items():
            known = ~np.isnan(rank + place.to_numpy())
            if (count := known.sum()) >= _FEWEST_TO_PLOT and (total := rank[known].var()):
                basis = np.vander(place[known], 3)
                left = rank[known] - basis @ np.linalg.lstsq(basis, rank[known])[0]
                found[str(key)] = max(1 - left.var() / total * (count - 1) / (count - 3), 0)
        return found

    def _rungs(self, step_name: str) -> Figure:
        figure, axes = plot(step_name, self.score, legend=True)
        shown = self.trials[:: -(-len(self.trials) // _MOST_PLOTTED)]
        steps = self.steps[self.steps["trial_id"].isin(shown["trial_id"])]
        by_trial = {key: rows.to_numpy(float) for key, rows in steps.groupby("trial_id")[["step", "valid"]]}
        for status, colour, marker, label in (
            ("pruned", COLOURS[0], "x", "stopped by ASHA"),
            ("completed", COLOURS[5], "o", "completed"),
        ):
            if lines := [by_trial[key] for key in shown.loc[shown["status"] == status, "trial_id"]]:
                axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=0.6))
                axes.plot(*np.array([line[-1] for line in lines]).T, marker, markersize=4, color=colour, label=label)
        axes.set(ylim=self.limits, xticks=np.unique(self.steps["step"]))
        legend_above(axes)
        return figure


def _panels(
    space: dict[str, Any], places: pd.DataFrame, scores: np.ndarray, stopped: np.ndarray, limits: tuple[float, float]
) -> Figure:
    """A small scatter plot per parameter. They share one Axes, because each further one is slow to make."""
    rows = -(-len(space) // _PANELS_ACROSS)
    figure, axes = canvas(rows)
    axes.set(xlim=(-0.55, 1.4 * _PANELS_ACROSS - 0.2), ylim=(1 - 1.6 * rows, 1.1))
    low, high = limits
    height = np.where(scores < low, np.nan, (scores - low) / (high - low))
    for index, (key, domain) in enumerate(space.items()):
        x, y = 1.4 * (index % _PANELS_ACROSS), -1.6 * (index // _PANELS_ACROSS)
        axes.plot([x - 0.06, x - 0.06, x + 1.06], [y + 1, y, y], color="black", linewidth=0.8)
        for members, colour in ((stopped, COLOURS[0]), (~stopped, COLOURS[5])):
            axes.plot(x + places[key][members], y + height[members], ".", markersize=3, color=colour)
        for end in domain if isinstance(domain, list) else (domain["low"], domain["high"]):
            axes.text(x + _place(domain, end), y - 0.05, spell(end), ha="center", va="top", fontsize=7)
        name = key + " (log)" * (isinstance(domain, dict) and domain["log"])
        axes.text(x + 0.5, y - 0.22, name, ha="center", va="top", fontsize=8)
        for share in (0, 1) if x == 0 else ():
            axes.text(-0.1, y + share, f"{limits[share]:.4g}", ha="right", va="center", fontsize=7)
    return figure


def _place(domain: Any, value: Any) -> float:
    """From 0 at the start of the domain to 1 at its end."""
    value = None if pd.isna(value) else value
    if isinstance(domain, list):
        return (domain.index(value) + 0.5) / len(domain) if value in domain else math.nan
    if not isinstance(value, Real) or not domain["low"] <= value <= domain["high"]:  # a point under `also`
        return math.nan
    low, high, value = map(math.log if domain["log"] else float, (domain["low"], domain["high"], value))
    return (value - low) / (high - low) if high > low else 0.5
