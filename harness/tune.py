"""Search a task's methods, score the best on the test split, and print the leaderboard."""

import argparse
import os
import time
from pathlib import Path

from harness.cli import run_command, say
from harness.tasks import TASKS
from trials.errors import InputError

_CONFIG_FLAGS = ("task", "data", "methods", "seeds", "trials", "split", "shards")
_ENGINE_FLAGS = ("address", "cpus")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m harness.tune", description=__doc__)
    add = parser.add_argument
    add("--task", choices=list(TASKS))
    add(
        "--data",
        nargs="+",
        metavar="NAME_OR_PATH",
        help="modcloth, renttherunway or a path (default: a synthetic demo)",
    )
    add("--methods", nargs="+", metavar="M", help="the methods to rank (default: all); the baseline always runs")
    add("--config", metavar="FILE", help="YAML that overrides the task's defaults, or `table2`; flags override it")
    add("--out", type=Path, metavar="RUN", help="the run folder (default: runs/TASK-DATE-TIME)")
    add("--seeds", type=int, metavar="N", help="repeat the whole experiment on N splits (default: 1)")
    add("--trials", type=int, metavar="N", help="trials per search (default: each method's own budget)")
    add("--split", choices=["random", "time", "customer"], help="how rows are held out (default: random)")
    add(
        "--shards",
        type=lambda text: int(text) if text.isdigit() else text,
        metavar="N|auto",
        help="actors per factorization",
    )
    add("--address", help="a Ray cluster's HOST:PORT, `auto`, or `local` for embedded Ray")
    add("--cpus", type=int, metavar="N", help="logical CPUs of embedded Ray (default: all)")
    add("--resume", action="store_true", help="go on with the unfinished run in --out")
    add("--refit", action="store_true", help="train the models chosen in --out again on all rows, or on a newer --data")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    # Ray gives each trial one core. Threads on top of that only wait for each other.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[variable] = "1"
    from harness import config, run
    from harness.refit import refit
    from harness.results.output import print_and_build

    given = {name: value for name, value in vars(arguments).items() if value is not None}
    flags = {name: given[name] for name in _CONFIG_FLAGS if name in given}
    flags["engine"] = {name: given[name] for name in _ENGINE_FLAGS if name in given}
    path = config.find_config(arguments.config) if arguments.config else None
    request = run.Request(config.read_yaml(path) if path else {}, flags, str(path.resolve().parent) if path else None)
    if arguments.resume and arguments.out is None:
        raise InputError("--resume needs --out, the run folder to go on with.")
    out = arguments.out or Path(
        "runs", f"{flags.get('task', request.file.get('task'))}-{time.strftime('%Y%m%d-%H%M%S')}"
    )

    if arguments.refit and not arguments.resume and (out / "run.json").exists():
        refit(out, request)
        return
    folder = (run.resume if arguments.resume else run.start)(request, out)
    print_and_build([folder])
    say(f"The run is in {out}.")
    if arguments.refit:
        refit(out, request)


if __name__ == "__main__":
    run_command(main)
