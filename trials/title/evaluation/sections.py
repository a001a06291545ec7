"""The title paper's Table 1 and Figures 1 to 3, from this run's data, and BLEU by locale."""

import json
from typing import Any

import pandas as pd

from trials.presenting.drawing import COLOURS, Grid, Picture, Section, colour_of, legend_above, plot
from trials.presenting.results import Results

_SAMPLED_SESSIONS = 6


def sections(results: Results) -> list[Section]:
    return [_by_locale(results), *_rules(results), *_samples(results)] if results.methods else []


def _by_locale(results: Results) -> Section:
    methods = results.methods
    scores = results.table("bleu_by_locale").pivot_table("bleu", "method", "locale").loc[methods]
    figure, axes = plot("test BLEU", "", legend=True)
    axes.set_position((0.25, 0.14, 0.72, 0.68))
    for index, method in enumerate(methods):
        places = [place + 0.6 * ((index + 0.5) / len(methods) - 0.5) for place in range(scores.shape[1])]
        axes.plot(scores.loc[method], places, "o", markersize=4, color=colour_of(method, methods), label=method)
    axes.set_yticks(range(scores.shape[1]), [locale[:14] for locale in scores.columns])
    axes.invert_yaxis()
    axes.grid(axis="x", alpha=0.3)
    legend_above(axes)
    rows = scores.map("{:.5f}".format).reset_index().to_numpy().tolist()
    return Section(
        "BLEU by locale",
        pictures=[Picture("by-locale", "Corpus BLEU of each locale.", figure)],
        grids=[Grid("Test BLEU, mean over seeds.", ["method", *scores.columns], rows)],
    )


def _rules(results: Results) -> list[Section]:
    grid, counts = results.table("grid"), results.table("word_counts")
    if grid.empty or counts.empty:
        return []
    counts = counts.groupby("words")["products"].first()
    histogram, axes = plot("words in the title", "products")
    axes.stairs(counts, [words - 0.5 for words in range(len(counts) + 1)], fill=True, color=COLOURS[5])

    bleu = grid.groupby(["x", "y", "z"])["bleu"].mean()
    by_x, axes = plot("x: words kept", "validation BLEU")
    axes.plot(bleu.xs((1, 0), level=("y", "z")), color=COLOURS[5], label="Rule 1")
    uncut = results.board.loc[results.board["method"] == results.config["baseline"], "valid"].mean()
    axes.axhline(uncut, color=COLOURS[0], linestyle="--", linewidth=1, label="no cut")
    axes.legend(loc="lower right")

    plane = bleu.xs(1, level="z").unstack("x")
    by_x_and_y, axes = plot("x: words kept by Rule 1", "y: words from which Rule 2 applies")
    axes.set_position((0.13, 0.14, 0.78, 0.81))
    edges = (plane.columns.min() - 0.5, plane.columns.max() + 0.5, plane.index.min() - 0.5, plane.index.max() + 0.5)
    image = axes.imshow(plane, origin="lower", extent=edges, aspect="auto", vmin=plane.stack().quantile(0.3))
    by_x_and_y.colorbar(image, label="validation BLEU", extend="min")
    pictures = [
        Picture("word-counts", "Figure 1. Words per product title.", histogram),
        Picture("bleu-by-x", "Figure 2. BLEU by x, with Rule 1 alone.", by_x),
        Picture(
            "bleu-by-x-and-y", "Figure 3. BLEU by x and y, with z = 1. The lowest 30% share one colour.", by_x_and_y
        ),
    ]
    remark = (
        f"The best of all {len(bleu):,} points of the grid is (x, y, z) = {tuple(map(int, bleu.idxmax()))}, with a "
        f"validation BLEU of {bleu.max():.5f}; no cut gives {uncut:.5f}. The searches never see the grid."
    )
    return [Section("The rules", [remark], pictures, findings=_chosen_rules(results))]


def _in_words(rule: dict[str, Any]) -> str:
    x, y, z = (rule.get(name) for name in "xyz")
    parts = [f"keep the first {x} words of a longer title"] if x else []
    if z and y and (not x or y <= x):
        parts.append(f"drop the last {z} of {'any other' if x else 'a'} title with {y} words or more")
    return (f"in {rule['locale']}, " if rule.get("locale") else "") + (", and ".join(parts) or "cut nothing")


def _chosen_rules(results: Results) -> list[str]:
    """What each searched rule does, on the first seed."""
    board, sentences = results.board.sort_values("seed"), []
    for method in [method for method in ("Rule1", "Rule1+2") if method in results.methods]:
        row = board[board["method"] == method].iloc[0]
        seed = f" on seed {row['seed']}" if results.config["seeds"] > 1 else ""
        rules = [_in_words(rule) for rule in json.loads(row["params"]).values()]
        if set(rules) == {"cut nothing"}:
            sentences.append(f"{method} chose no rule{seed}: no cut beat the whole last title.")
        else:
            sentences.append(
                f"{method} chose{seed}: {'; '.join(rules)}. That changes {row['changed']:.1%} of the answers."
            )
    return sentences


def _samples(results: Results) -> list[Section]:
    samples = results.table("samples")
    if samples.empty:
        return []

    def answer(sample: pd.Series) -> tuple[str, str]:
        is_cut = sample["last"].startswith(sample["prediction"])
        return sample["prediction"], sample["last"][len(sample["prediction"]) :] if is_cut else ""

    samples, rows = samples[samples["seed"] == samples["seed"].min()], []
    for number, (_, session) in enumerate(list(samples.groupby("row", sort=False))[:_SAMPLED_SESSIONS], 1):
        first = session.iloc[0]
        rows += [[f"Session {number}: last viewed", first["last"]], ["next title", first["reference"]]]
        for _, alike in session[session["prediction"] != session["last"]].groupby("prediction", sort=False):
            rows.append(
                [
                    ", ".join(method for method in results.methods if method in set(alike["method"])),
                    answer(alike.iloc[0]),
                ]
            )
    caption = (
        "Table 1. Test sessions drawn at random. Methods that are not named answered with the last viewed title; "
        "words that were cut from it are struck out."
    )
    changed = results.board.groupby("method")["changed"].mean()
    shares = [[method, f"{changed[method]:.1%}"] for method in results.methods]
    grids = [
        Grid("The share of answers that are not the whole last title.", ["method", "changed"], shares),
        Grid(caption, ["", "title"], rows, (0, 1), is_prose=True),
    ]
    return [Section("Sample titles", grids=grids)]
