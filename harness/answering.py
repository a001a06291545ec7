"""What `predict`, `recommend` and `articles` share: their flags, and writing their answers."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.cli import say
from trials.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_INPUT_FLAGS = ("data", "catalogue")


def make_parser(command: str, description: str | None, reads_rows: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m harness.{command}", description=description)
    add = parser.add_argument
    add("run", type=Path, metavar="RUN", help="a run folder")
    add("--out", type=Path, required=True, metavar="FILE", help="a .csv or .parquet file")
    add("--dataset", metavar="NAME", help="which data set's model, if the run has several")
    if reads_rows:
        add("--data", type=Path, required=True, metavar="FILE", help="the rows to answer")
        add("--catalogue", type=Path, metavar="FILE", help="the sizes on offer now, and the items' attributes")
        add("--config", type=Path, metavar="FILE", help="YAML whose `input` block says how to read --data")
    return parser


def check_output(arguments: argparse.Namespace) -> None:
    """Refuse an --out that is of no known format, or would replace an input or part of a run."""
    from harness.store.folder import RUN_FILES, RunFolder

    out = arguments.out.resolve()
    if out.suffix.lower() not in (".csv", ".parquet") or out.is_dir():
        raise InputError(f"--out {arguments.out} must name a .csv or .parquet file.")
    record = RunFolder.open(arguments.run).record
    inputs = [getattr(arguments, flag, None) for flag in _INPUT_FLAGS]
    inputs += [dataset["source"] for dataset in record["datasets"]]
    inputs += [value for value in record["config"]["input"].values() if isinstance(value, str)]
    if any(
        out.is_relative_to(Path(path).resolve()) and (out.exists() or path in inputs[:1]) for path in inputs if path
    ):
        raise InputError(f"--out {arguments.out} would write over the input; choose another name.")
    if any((run / "run.json").exists() and out.relative_to(run).parts[0] in RUN_FILES for run in out.parents):
        raise InputError(f"--out {arguments.out} would write over part of a run; choose another name.")


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords that `Predictor` and `Recommender` share."""
    from harness.config import input_block, read_yaml

    settings = input_block(read_yaml(arguments.config)) if arguments.config else {}
    return {"dataset": arguments.dataset, "input": settings, "catalogue": arguments.catalogue}


def write_answers(answers: pd.DataFrame, counted: pd.Series, description: str, synthetic: bool, out: Path) -> None:
    """Write the file, and print how many of its rows have each value of `counted`."""
    from harness.store import files

    (files.write_csv if out.suffix.lower() == ".csv" else files.write_table)(out, answers)
    for note in answers.attrs.get("notes", ()):
        say(f"Note: {note}")
    if synthetic:
        say("This run was on synthetic data, so its answers say nothing of a real shop.")
    print(f"Wrote {len(answers):,} rows to {out}. Answered by {description}:")
    for name, count in counted.value_counts().items():
        if count:
            print(f"{count:>12,}  {name}")


def with_model(answers: pd.DataFrame, description: str) -> pd.DataFrame:
    """The answers, and a last column that says which model gave them."""
    import numpy as np
    import pandas as pd

    renamed = answers.rename(columns={"model": "input_model"})
    return renamed.assign(model=pd.Categorical.from_codes(np.zeros(len(answers), np.int8), [description]))
