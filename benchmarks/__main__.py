"""Run benchmarks, all by default, and write their rows into docs/benchmarks.md."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import re

from benchmarks import commands, driver, kernels, races, scale
from benchmarks.measure import ROOT

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        races.catboost, races.optuna, kernels.epoch, kernels.lmnn, kernels.scoring, kernels.rule, driver.driver,
        commands.everyday, commands.answers, commands.title_answers, scale.returns, scale.shards, scale.shard_accuracy,
        scale.eight_million, scale.amazon_size,
    )
}  # fmt: skip
PAGE = ROOT / "docs" / "benchmarks.md"


def write(name: str, lines: list[str]) -> None:
    """Replace this benchmark's rows of the table."""
    page = PAGE.read_text()
    table = re.search(r"(?m)^\|---.*\n((?:\|.*\n)*)", page)
    assert table
    rows = [line for line in table[1].splitlines() if not line.startswith(f"| `{name}` ")] + lines
    rows.sort(key=lambda line: list(BENCHMARKS).index(line.split("`")[1]))
    PAGE.write_text(page[: table.start(1)] + "\n".join(rows) + "\n" + page[table.end(1) :])


parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
names = parser.parse_args().names or list(BENCHMARKS)
if unknown := set(names) - BENCHMARKS.keys():
    parser.error(f"unknown benchmark {min(unknown)}")
for name in names:
    lines = []
    for row in BENCHMARKS[name]():
        lines.append(f"| `{name}` | {' | '.join(row)} |")
        print(lines[-1], flush=True)
        write(name, lines)
