"""The part of the report for the shop: its worst articles, and how far the size advice can be trusted."""

import pandas as pd

from trials.fit.advice.verdicts import FLAGS
from trials.presenting.drawing import COLOURS, Grid, Picture, Section, plot
from trials.presenting.results import Results

_FEWEST_IN_A_BAND = 30


def shop_sections(results: Results) -> list[Section]:
    return [*_articles(results), *_advice(results)]


def _articles(results: Results) -> list[Section]:
    worst, counts = (_first_seed(results.table(name)) for name in ("worst_articles", "verdicts"))
    if worst.empty:
        return []
    count = counts.set_index("verdict")["count"]
    flagged = ", ".join(
        f"{count.get(flag, 0):,} {words}"
        for flag, words in zip(FLAGS, ("run small", "run large", "are inconsistent"), strict=True)
    )
    finding = f"Of {count.sum():,} articles, {flagged}; {count.get('too few', 0):,} have too little evidence to judge."
    columns = ["rows", "small", "large", *(["returned"] if worst["returned"].any() else [])]
    names = {"rows": "orders", "small": "too small", "large": "too large", "returned": "returned, no direction"}
    rows = [[row["item_id"], row["verdict"], *(f"{row[name]:,}" for name in columns)] for _, row in worst.iterrows()]
    caption = (
        "The worst articles, from all orders. `python -m harness.articles` lists every one, with what to tell shoppers."
    )
    remark = (
        "An article runs small, or large, if we are 90% sure that it is called so at least 1.5 times as "
        "often as the shop's articles are."
    )
    grid = Grid(caption, ["article", "verdict", *map(names.get, columns)], rows, (0, 1))  # type: ignore[list-item]
    return [Section("For the shop: which articles run small or large", [remark], grids=[grid], findings=[finding])]


def _first_seed(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["seed"] == table["seed"].min()] if len(table) else table


def _advice(results: Results) -> list[Section]:
    advice = results.table("size_advice")
    if advice.empty:
        return []
    advice = advice.assign(right=(advice["accuracy"] * advice["rows"]).round())
    totals = advice.groupby(["customers", "adviser"])[["right", "rows"]].sum().astype(int)

    def cell(customers: str, adviser: str) -> str:
        right, rows = totals.loc[customers, adviser]
        return f"{right / rows:.1%} ({right:,} of {rows:,})"

    finding = (
        f"The advised size was the one kept in {cell('all', 'advice')} of test purchases, and the customer's "
        f"usual size in {cell('all', 'usual size')}."
    )
    caption = (
        "Kept purchases that the advice had not seen, over all seeds, whose size it named. Giving no advice counts as "
        "wrong. “Usual size” is the customer's most bought size, or else the article's."
    )
    rows = [[group, cell(group, "advice"), cell(group, "usual size")] for group in advice["customers"].unique()]
    section = Section("For the shop: how good the size advice is", findings=[finding])
    section.grids.append(Grid(caption, ["customers", "advice", "usual size"], rows))
    if len(coverage := results.table("advice_coverage")):
        section.pictures += [_coverage(coverage), _calibration(results.table("advice_calibration"))]
        _add_backtest(section, results.table("advice_backtest"))
    return [section]


def _coverage(table: pd.DataFrame) -> Picture:
    sums = table.groupby("threshold")[["advised", "right"]].sum()
    sums = sums[(sums["advised"] >= _FEWEST_IN_A_BAND) | (sums.index == 0)].drop_duplicates(keep="last")
    advised = 100 * sums["advised"] / table.loc[table["threshold"] == 0, "rows"].sum()
    right = 100 * sums["right"] / sums["advised"]
    figure, axes = plot("% of shoppers who get advice", "% of that advice which is right")
    axes.plot(advised, right, marker="o", markersize=4, color=COLOURS[5])
    for threshold in sums.index[::-2]:
        axes.annotate(
            f"≥ {threshold:.0%}", (advised[threshold], right[threshold]), (4, 5), textcoords="offset points", fontsize=7
        )
    axes.set(xlim=(0, 112), ylim=(0, 105))
    axes.grid(alpha=0.3)
    return Picture(
        "advice-coverage",
        "Show advice only above some probability: fewer shoppers get it, and more of it is right.",
        figure,
    )


def _calibration(table: pd.DataFrame) -> Picture:
    sums = table.groupby("band")[["rows", "stated", "right"]].sum()
    sums = sums[sums["rows"] >= min(_FEWEST_IN_A_BAND, sums["rows"].max())]
    figure, axes = plot("% stated by the advice", "% of the time that it was right")
    axes.plot([0, 100], [0, 100], color=COLOURS[0], linestyle="--", linewidth=1)
    axes.plot(100 * sums["stated"] / sums["rows"], 100 * sums["right"] / sums["rows"], "o", color=COLOURS[5])
    axes.grid(alpha=0.3)
    return Picture(
        "advice-calibration",
        "Stated against observed. On the dashed line, a stated 60% is right 60% of the time.",
        figure,
    )


def _add_backtest(section: Section, table: pd.DataFrame) -> None:
    sums = (
        table.groupby("label")[["rows", "up", "same", "down", "no_advice"]]
        .sum()
        .reindex(["small", "large", "fit"], fill_value=0)
    )
    small, large, kept = (sums.loc[label] for label in ("small", "large", "fit"))
    if misfits := small["rows"] + large["rows"]:
        section.remarks.append(
            f"Of {misfits:,} test purchases that were too small or too large, the advice would have moved "
            f"{small['up'] + large['down']:,} the right way and {small['down'] + large['up']:,} the wrong way."
        )
    section.remarks.append(
        f"Of {kept['rows']:,} that fitted, it would have moved {kept['up'] + kept['down']:,} to another size. The data "
        "cannot show whether any of those other sizes would have fitted, so it cannot show returns saved. Only a "
        "trial in the shop can."
    )
    names = {"small": "too small", "large": "too large", "fit": "fitted"}
    rows = [[names[str(label)], *(f"{count:,}" for count in row)] for label, row in sums.iterrows()]
    header = ["what was bought", "purchases", "advised larger", "advised the same", "advised smaller", "no advice"]
    section.grids.append(Grid("What the advice would have said of each test purchase.", header, rows))
