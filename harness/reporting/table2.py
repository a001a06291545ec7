"""Table 2 in the paper's shape, a column per method, as text, Markdown, LaTeX or CSV."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from tabulate import tabulate

from harness.reporting.comparison import Comparison
from harness.reporting.significance import LEVEL
from harness.store.files import as_csv
from trials.errors import InputError

_MARKS = ("", " ▲", " ▼")
_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "±": r"$\pm$", "▲": r"$\uparrow$",
    "▼": r"$\downarrow$", **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
}  # fmt: skip


@dataclass(frozen=True)
class Table2:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    tidy: pd.DataFrame  # the same numbers, a row per method
    label: str = ""  # for LaTeX


def tabulate_comparisons(comparisons: list[Comparison], baseline: str | None) -> list[Table2]:
    known = {method.casefold(): method for comparison in comparisons for method in comparison.methods}
    if baseline and baseline.casefold() not in known:
        raise InputError(f"--baseline {baseline} is not among the methods: {', '.join(known.values())}.")
    return [_table(comparison, known.get((baseline or "").casefold())) for comparison in comparisons]


def _table(comparison: Comparison, baseline: str | None) -> Table2:
    methods, paper, notes = comparison.methods, comparison.paper, comparison.warnings()
    if not methods:
        return Table2(
            comparison.title,
            [],
            [],
            [*notes, "No method has finished yet."] if comparison.dataset["stages"] else notes,
            pd.DataFrame(),
        )
    tidy = comparison.board.groupby("method").agg(
        metric=("metric", "first"), seeds=("seed", "count"), test=("test", "mean"), sd=("test", "std"),
        valid=("valid", "mean"), paper=("paper", "first"), trials=("trials", "mean"), seconds=("seconds", "mean"),
    ).loc[methods]  # fmt: skip
    signs = dict.fromkeys(methods, 0)
    if baseline in methods:
        assert baseline
        signs = {m: comparison.sign(comparison.difference(m, baseline, max(len(methods) - 1, 1))) for m in methods}
        tidy[f"versus {baseline}"] = [("", "better", "worse")[sign] for sign in signs.values()]
        notes.append(
            f"▲ ▼: significantly above or below {baseline} (paired t intervals, {1 - LEVEL:.0%} over all methods)."
        )

    score = comparison.spell
    pairs = [(a, b) for a, b in paper.improvements if a in methods and b in methods]

    def improvements(column: str) -> list[str]:
        return [f"{tidy[column][a] / tidy[column][b] - 1:+.1%}" if tidy[column][b] > 0 else "" for a, b in pairs]

    ours = [
        score(row.test) + f" ± {score(row.sd)}" * (row.seeds > 1) + _MARKS[signs[row.Index]]
        for row in tidy.itertuples()
    ]
    rows = [["this run", *ours, *improvements("test")]]
    if tidy["paper"].notna().any():
        rows.append(["paper (reference)", *map(score, tidy["paper"]), *improvements("paper")])
    blank = [""] * len(pairs)
    if "test_without_factors" in comparison.board:
        without = comparison.board.groupby("method")["test_without_factors"].mean()[methods]
        rows.append(["without factors", *map(score, without), *blank])
    rows.append(["validation", *map(score, tidy["valid"]), *blank])
    rows.append(["trials", *(f"{count:.0f}" for count in tidy["trials"]), *blank])
    rows.append(["seconds", *(f"{seconds:.1f}" for seconds in tidy["seconds"]), *blank])
    if (tidy["seeds"] < comparison.config["seeds"]).any():
        rows.append(["seeds done", *map(str, tidy["seeds"]), *blank])
    tidy = tidy.reset_index().assign(finished=all(member.folder.finished for member in comparison.members))
    tidy.insert(0, "split", comparison.dataset["split"])
    tidy.insert(0, "dataset", comparison.name)
    label = re.sub(r"[^a-z0-9]+", "-", f"{comparison.dataset['name']} {comparison.dataset['split']}".casefold()).strip(
        "-"
    )
    return Table2(comparison.title, ["", *methods, *(f"{a} vs {b}" for a, b in pairs)], rows, notes, tidy, label)


def render(tables: list[Table2], style: str) -> str:
    if style == "csv":
        return as_csv(pd.concat([table.tidy for table in tables])).decode().rstrip("\n")
    return "\n\n".join({"table": _text, "markdown": _markdown, "latex": _latex}[style](table) for table in tables)


def _grid(table: Table2, style: str, escape: Callable[[str], str]) -> str:
    if not table.rows:
        return ""
    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    return tabulate(rows, header, style, disable_numparse=True, colalign=["left", *["right"] * (len(header) - 1)])


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _text(table: Table2) -> str:
    grid = _grid(table, "simple", lambda cell: _printable(cell).replace(" vs ", "\nvs "))
    return "\n".join([_printable(table.title), grid, *map(_printable, table.notes)])


def _markdown(table: Table2) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|$~#!@])", r"\\\1", html.escape(_printable(text), quote=False))

    return "\n\n".join([f"**{escape(table.title)}**", _grid(table, "pipe", escape), *map(escape, table.notes)])


def _latex(table: Table2) -> str:
    def escape(text: str) -> str:
        return _printable(text).translate(str.maketrans(_LATEX))

    header, *rows = ([escape(cell) for cell in row] for row in (table.header, *table.rows))
    for column in np.flatnonzero(table.tidy["test"] == table.tidy["test"].max()) + 1 if rows else ():
        rows[0][column] = f"\\textbf{{{rows[0][column]}}}"
    caption = escape(" ".join([f"{table.title}.", "The highest score is bold.", *table.notes]))
    grid = _grid(replace(table, header=header, rows=rows), "latex_raw", str)
    return f"\\begin{{table*}}\n\\caption{{{caption}}}\n\\label{{tab:{table.label}}}\n{grid}\n\\end{{table*}}"
