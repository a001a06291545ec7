"""Print the leaderboard of one or more runs, and build the report page."""

import argparse
from pathlib import Path

from harness.cli import run_command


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
    from harness.results.folder import RunFolder
    from harness.results.output import print_and_build

    folders = [RunFolder.open(path) for path in dict.fromkeys(arguments.runs)]
    build = arguments.format is None or arguments.out is not None
    print_and_build(folders, arguments.format or "table", arguments.baseline, build, arguments.out)


if __name__ == "__main__":
    run_command(main)
