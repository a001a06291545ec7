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

_TOP_TRIALS = 5
_PANELS_ACROSS = 3
_EDGE = 0.02  # of a range's width


def overview(comparison: Comparison) -> Section:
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
    legend_above(axes)
    counts = pd.crosstab(trials["method"], trials["status"])
    counts = counts.loc[
        [name for member in comparison.members for name in member.labels.values() if name in counts.index]
    ]
    return Section(
        "The search",
        pictures=[Picture("best-against-time", f"The best completed trial against time, seed {seed}.", figure)],
        grids=[
            Grid(
                "Trials by outcome, all seeds. ASHA stopped the pruned ones early.",
                ["stage", *counts.columns],
                counts.reset_index().to_numpy().tolist(),
            )
        ],
    )


def stages(member: Member) -> list[Section]:
    trials, steps = member.table("trials"), member.table("steps")
    found = []
    for name, label in member.labels.items():
        space = {
            key: domain
            for key, domain in member.dataset["stages"][name]["space"].items()
            if isinstance(domain, dict | list)
        }
        own = trials[trials["method"] == label].dropna(subset="valid")
        if space and len(own):
            own = own[own["seed"] == own["seed"].min()]
            params = pd.DataFrame([json.loads(chain)[name] for chain in own["params"]], own.index)
            found.append(_stage(label, space, own, params, steps))
    return found


def _stage(
    name: str, space: dict[str, Any], trials: pd.DataFrame, params: pd.DataFrame, steps: pd.DataFrame
) -> Section:
    top = trials.sort_values(["status", "valid"], ascending=[True, False]).head(_TOP_TRIALS)
    rows = [
        [
            f"{trial.valid:.5f}",
            trial.status,
            trial.steps,
            *(spell(value) for value in params.loc[[trial.Index], list(space)].to_dict("records")[0].values()),
        ]
        for trial in top.itertuples()
    ]
    seed, stopped = trials["seed"].iloc[0], trials["status"] == "pruned"
    steps = steps[steps["trial_id"].isin(trials["trial_id"])]
    floor, ceiling = steps["valid"].quantile([0.1, 1])
    margin = 0.08 * (ceiling - floor) or 0.001
    limits = floor - margin, ceiling + margin

    curves, axes = plot("steps", "validation score", legend=True)
    by_trial = {key: rows.to_numpy(float) for key, rows in steps.groupby("trial_id")[["step", "valid"]]}
    for members, colour, marker, label in (
        (stopped, COLOURS[0], "x", "stopped by ASHA"),
        (~stopped, COLOURS[5], "o", "completed"),
    ):
        if lines := [by_trial[key] for key in trials.loc[members, "trial_id"]]:
            axes.add_collection(LineCollection(lines, colors=colour, linewidths=0.7, alpha=0.6))
            axes.plot(*np.array([line[-1] for line in lines]).T, marker, markersize=4, color=colour, label=label)
    axes.set(ylim=limits, xticks=np.unique(np.concatenate(list(by_trial.values()))[:, 0]))
    legend_above(axes)

    places = pd.DataFrame({key: [_place(domain, value) for value in params[key]] for key, domain in space.items()})
    scatter = _panels(space, places, trials["valid"].to_numpy(), stopped.to_numpy(), limits)

    best = params.loc[top.index[0]]
    at_edge = [
        f"{key} = {spell(float(best[key]))}"
        for key, domain in space.items()
        if isinstance(domain, dict) and abs(_place(domain, best[key]) - 0.5) > 0.5 - _EDGE
    ]
    remarks = [f"The best trial lies on the edge of its range in {', '.join(at_edge)}. A wider range may do better."]
    pictures = [
        Picture(f"{name} curves", f"Learning curves, seed {seed}. The worst trials lie below the frame.", curves),
        Picture(f"{name} parameters", "Validation score against each parameter; grey trials were stopped.", scatter),
    ]
    grid = Grid("The top trials, completed ones first.", ["validation", "status", "steps", *space], rows, (1,))
    return Section(name, remarks * bool(at_edge), pictures, [grid])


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
