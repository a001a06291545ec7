"""What `predict` and `recommend` share: their flags, and writing their answers."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli import say
from trials.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def make_parser(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m harness.{command}", description=description)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run folder")
    parser.add_argument("--data", type=Path, required=True, metavar="FILE", help="the rows to answer")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a .csv or .parquet file")
    parser.add_argument("--dataset", metavar="NAME", help="which data set's model, if the run has several")
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML whose `input` block says how to read --data")
    return parser


def check_output(arguments: argparse.Namespace) -> None:
    from harness.results.folder import RUN_FILES

    out = arguments.out.resolve()
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out {arguments.out} must name a .csv or .parquet file.")
    if out.is_relative_to(arguments.data.resolve()):
        raise InputError(f"--out {arguments.out} would write over the input; choose another name.")
    if any((run / "run.json").exists() and out.relative_to(run).parts[0] in RUN_FILES for run in out.parents):
        raise InputError(f"--out {arguments.out} would write over part of a run; choose another name.")


def input_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    from harness.config import input_block, read_yaml

    return input_block(read_yaml(arguments.config)) if arguments.config else {}


def write_answers(answers: pd.DataFrame, basis: pd.Series, description: str, synthetic: bool, out: Path) -> None:
    from harness.results import storage

    (storage.write_csv if out.suffix.lower() == ".csv" else storage.write_table)(out, answers)
    if synthetic:
        say("This run was on synthetic data, so its answers say nothing of a real shop.")
    print(f"Wrote {len(answers):,} rows to {out}. Answered by {description}, from:")
    for name, count in basis.value_counts().items():
        if count:
            print(f"{count:>12,}  {name}")
