"""The fit paper's Table 1 and Figures 2 and 3, from this run's data."""

import numpy as np
import pandas as pd

from trials.fit.evaluation.shop_sections import shop_sections
from trials.fit.paper import CLASSES
from trials.presenting.drawing import Grid, Picture, Section, colour_of, legend_above, plot
from trials.presenting.results import Results
from trials.presenting.spelling import spell

_CLASS_COLOURS = {"small": "#D55E00", "fit": "#999999", "large": "#0072B2"}
_METRICS = {
    **{f"auc_{name}": f"AUC {name}" for name in CLASSES},
    "log_loss": "log loss",
    "macro_f1": "macro F1",
    "size_order": "size order kept",
}


def sections(results: Results) -> list[Section]:
    of_methods = [_by_class(results), _by_history(results), *_metric_space(results)] if results.methods else []
    return [*shop_sections(results), *of_methods, *_data(results)]


def _by_class(results: Results) -> Section:
    methods = results.methods
    means = results.board.reindex(columns=["method", *_METRICS]).groupby("method").mean().loc[methods]
    figure, axes = plot("class, against the rest", "test AUC", legend=True)
    for index, method in enumerate(methods):
        places = np.arange(3) + 0.6 * ((index + 0.5) / len(methods) - 0.5)
        axes.plot(places, means.loc[method].iloc[:3], "o", color=colour_of(method, methods), label=method)
    axes.set_xticks(range(3), CLASSES)
    axes.grid(axis="y", alpha=0.3)
    legend_above(axes)
    rows = [[method, *("" if pd.isna(value) else f"{value:.3f}" for value in row)] for method, row in means.iterrows()]
    caption = (
        "Test means. “Size order kept” is the share of steps to an item's next size up that neither raise "
        "the chance of "
        "“small” nor lower that of “large”. A method that forecasts the feedback on placed orders need not keep it."
    )
    return Section(
        "Results by class",
        pictures=[Picture("by-class", "Figure 2a. AUC of each class.", figure)],
        grids=[Grid(caption, ["method", *_METRICS.values()], rows)],
    )


def _by_history(results: Results) -> Section:
    section, methods = Section("Cold and warm starts"), results.methods
    for letter, (side, rows) in zip("bc", results.table("auc_by_history").groupby("side", sort=False), strict=False):
        aucs = rows.groupby(["transactions", "method"], sort=False)["auc"].mean().unstack()
        aucs = aucs.loc[rows["transactions"].unique()].dropna(how="all")
        if aucs.empty:
            section.remarks.append(f"There are too few test rows to break the results down by {side}.")
            continue
        figure, axes = plot(f"training transactions of the {side}", "test AUC", legend=True)
        for method in methods:
            axes.plot(
                aucs.index, aucs[method], marker="o", markersize=3, color=colour_of(method, methods), label=method
            )
        legend_above(axes)
        caption = f"Figure 2{letter}. Average AUC by the {side}'s number of training transactions."
        section.pictures.append(Picture(f"by-{side}-history", caption, figure))
    return section


def _metric_space(results: Results) -> list[Section]:
    points = results.table("embedding")
    if points.empty:
        return []
    from sklearn.manifold import TSNE

    method = max(points["method"].unique(), key=lambda name: (name == "K-LF-ML", name))
    seed = points.loc[points["method"] == method, "seed"].min()
    points, near = (
        rows[(rows["method"] == method) & (rows["seed"] == seed)] for rows in (points, results.table("neighbourhoods"))
    )
    space = learned = np.stack(points["point"].tolist()).astype(np.float64)
    # Two more dimensions of faint noise: t-SNE cannot start from one dimension, or from equal points.
    space = np.hstack([space / (space.std() or 1), np.random.default_rng(0).normal(0, 1e-4, (len(space), 2))])
    flat = TSNE(perplexity=min(30, (len(space) - 1) / 3), max_iter=350, random_state=0).fit_transform(space)

    figure, axes = plot("t-SNE 1", "t-SNE 2", legend=True)
    for label, colour in _CLASS_COLOURS.items():
        axes.plot(*flat[points["label"].to_numpy() == label].T, ".", color=colour, alpha=0.7, label=label)
    rows = []
    for letter, (_, group) in zip("ABC", near.groupby("centre", sort=False), strict=False):
        centre = flat[group["point"].iloc[0]]
        axes.plot(*centre, "o", markersize=13, markerfacecolor="none", color="black")
        axes.annotate(letter, centre, (8, 6), textcoords="offset points", fontweight="bold")
        distance = np.linalg.norm(learned[group["point"]] - learned[group["point"].iloc[0]], axis=1)
        shown = group.assign(distance=[f"{own:.3g}" for own in distance]).filter(
            ["label", "item", "size", "distance", "review"]
        )
        rows += [
            [f"{letter}, neighbour {rank}" if rank else letter, *row]
            for rank, row in enumerate(shown.fillna("").to_numpy())
        ]
    axes.set(xticks=[], yticks=[])
    legend_above(axes)
    caption = (
        f"Figure 3. Test transactions in the {space.shape[1] - 2}-dimensional space that {method} learned; "
        f"seed {seed}; a sample of {spell(points['label'].value_counts(sort=False).to_dict())}."
    )
    grid = Grid(
        "The circled transactions and their nearest neighbours in the sample.",
        ["transaction", *shown.columns],
        rows,
        (0, 1, 2, 5),
    )
    return [Section("The learned metric space", pictures=[Picture("metric-space", caption, figure)], grids=[grid])]


def _data(results: Results) -> list[Section]:
    statistics = results.table("table1")
    if statistics.empty:
        return []
    counts = [
        [name, spell(float(value))] for name, value in statistics.drop(columns=["dataset", "seed"]).iloc[0].items()
    ]
    return [Section("The data", grids=[Grid("Table 1. A product is one size of one item.", ["", "count"], counts)])]
