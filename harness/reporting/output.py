"""The end of `tune`, and all of `report`: the tables in the terminal, and the page."""

from pathlib import Path

from harness.cli import say
from harness.reporting.comparison import compare
from harness.reporting.table2 import render, tabulate_comparisons
from harness.store.folder import RunFolder


def print_tables(folders: list[RunFolder], style: str = "table", baseline: str | None = None) -> None:
    """Print Table 2 of each comparison that these runs make."""
    tables = tabulate_comparisons(compare(folders), baseline)
    print(render(tables, style), flush=True)
    for table in tables if style == "csv" else ():
        for note in table.notes:
            say(note)


def build_page(folders: list[RunFolder], baseline: str | None = None, out: Path | None = None) -> None:
    """Write the page: by default report.html in the run, or comparison.html in the first of several."""
    from harness.reporting.page import write_page

    comparisons = compare(folders)
    for comparison in comparisons:
        if len(splits := comparison.table("splits")) and (first := splits.iloc[0])["notes"]:
            say(f"{comparison.name}, seed {first['seed']}: {first['notes']}")
    out = out or folders[0].path / ("report.html" if len(folders) == 1 else "comparison.html")
    write_page(comparisons, tabulate_comparisons(comparisons, baseline), out)
    say(f"The report is {out}.")
