"""Print the leaderboard of one or more runs, and build the report page."""

import argparse
from pathlib import Path

from harness.cli import run_command
from trials.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser("python -m harness.report", description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="runs on the same splits share a table")
    parser.add_argument(
        "--format",
        choices=["table", "markdown", "latex", "csv"],
        help="print the table alone, and leave the page as it is",
    )
    parser.add_argument("--baseline", metavar="METHOD", help="mark the significant differences from this method")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the page (default: report.html in the first run; for several, comparison.html)",
    )
    arguments = parser.parse_args()
    if arguments.out and arguments.out.suffix.lower() != ".html":
        raise InputError(f"--out {arguments.out} must name an .html file.")
    from harness.reporting.output import build_page, print_tables
    from harness.store.folder import RunFolder

    folders = [RunFolder.open(path) for path in dict.fromkeys(arguments.runs)]
    print_tables(folders, arguments.format or "table", arguments.baseline)
    if arguments.format is None or arguments.out:
        build_page(folders, arguments.baseline, arguments.out)


if __name__ == "__main__":
    run_command(main)
