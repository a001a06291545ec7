"""The end of `tune`, and all of `report`: print the tables, then build the page."""

from pathlib import Path

from harness.cli import say
from harness.results.comparison import compare
from harness.results.folder import RunFolder
from harness.results.table2 import render, tabulate_comparisons
from trials.errors import InputError


def print_and_build(
    folders: list[RunFolder],
    style: str = "table",
    baseline: str | None = None,
    build: bool = True,
    out: Path | None = None,
) -> None:
    if out and out.suffix.lower() != ".html":
        raise InputError(f"--out {out} must name an .html file.")
    comparisons = compare(folders)
    tables = tabulate_comparisons(comparisons, baseline)
    print(render(tables, style), flush=True)
    if style == "csv":
        for table in tables:
            for note in table.notes:
                say(note)
    if build:
        from harness.results.page import write_page

        for comparison in comparisons:
            if len(splits := comparison.table("splits")) and (notes := splits.iloc[0])["notes"]:
                say(f"{comparison.name}, seed {notes['seed']}: {notes['notes']}")
        out = out or folders[0].path / ("report.html" if len(folders) == 1 else "comparison.html")
        write_page(comparisons, tables, out)
        say(f"The report is {out}.")
