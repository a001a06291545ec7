"""Search a task's methods, score the best on the test split, and print the leaderboard."""

import argparse
import shlex
import sys
from pathlib import Path

from harness.cli import run_command, say
from harness.tasks import entry_of, task_names
from trials.errors import InputError


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m harness.tune", description=__doc__)
    add = parser.add_argument
    splits = dict.fromkeys(split for name in task_names() for split in entry_of(name).splits)
    add("--task", choices=task_names())
    add("--data", nargs="+", metavar="NAME_OR_PATH", help="a path or a published data set (default: a synthetic demo)")
    add("--returns", metavar="FILE", help="returns, to join to the order lines in --data")
    add("--catalogue", metavar="FILE", help="the sizes on offer, and attributes such as brand and category")
    add("--methods", nargs="+", metavar="M", help="the methods to rank (default: all); baselines always run")
    add("--config", metavar="FILE", help="YAML that overrides the task's defaults, or `table2`; flags override it")
    add("--out", type=Path, metavar="RUN", help="the run folder (default: runs/TASK-DATE-TIME)")
    add("--seeds", type=int, metavar="N", help="repeat the whole experiment on N splits (default: 1)")
    add("--trials", type=int, metavar="N", help="trials per search (default: each method's own budget)")
    add("--time-limit", type=float, metavar="SECONDS", help="shared among the searches; every method still gets a row")
    add("--split", choices=list(splits), help="how rows are held out (default: as suits the data, mostly random)")
    add("--shards", type=lambda text: int(text) if text.isdigit() else text, metavar="N|auto", help="per factorization")
    add("--address", help="a Ray cluster's HOST:PORT, `auto`, or `local` for embedded Ray")
    add("--cpus", type=int, metavar="N", help="logical CPUs of embedded Ray, or the most to use of a cluster")
    add("--resume", action="store_true", help="go on with the run in --out, and add any seeds, trials or methods")
    add("--refit", action="store_true", help="train the models chosen in --out again on all rows, or on a newer --data")
    add("--force", action="store_true", help="refit even on data that lacks much of what the run knows")
    add("--undo-refit", action="store_true", help="go back to what answered before the last refit")
    add("--trust-code", action="store_true", help="let someone else's run import the code that it names")
    return parser.parse_args()


def main() -> None:
    keywords = vars(parse_arguments())
    out, undo = keywords["out"], keywords.pop("undo_refit")
    from harness.api import tune
    from harness.refit import undo_refit
    from harness.reporting.output import print_tables
    from harness.store.folder import RunFolder

    if undo:
        if out is None:
            raise InputError("--undo-refit needs --out, the run folder.")
        return undo_refit(out)
    only_refits = keywords["refit"] and not keywords["resume"] and out and (out / "run.json").exists()
    run = tune(**keywords, command=shlex.join(["python", "-m", "harness.tune", *sys.argv[1:]]))
    if not only_refits:
        print_tables([RunFolder.open(run.path)])
        say(f"The run is in {out or run.path}.")


if __name__ == "__main__":
    run_command(main)
