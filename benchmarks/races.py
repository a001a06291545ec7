"""Whole commands beside the scripts of `peers`, each from launch to exit."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import SCRATCH, Row, python, real_data, shop_file, test_score, tune

# By default a run also trains what a shop needs, which the peers do not.
_METHOD_ALONE = "stages: {ordered: {always: false, ranked: false}}\ninput: {advice: false, verdicts: false}\n"


def _race(work: str, source: Path, method: str, peer: str, target: str) -> Iterator[Row]:
    (config := SCRATCH / "alone.yaml").write_text(_METHOD_ALONE)
    theirs = python("-m", "benchmarks.peers", peer.casefold(), source)
    beside = f"{peer}: {theirs.seconds:.1f} s, AUC {float(theirs.last_line):.4f}"
    for name, flags in ((work, ()), ("The same without `ordered`, advice and verdicts", ("--config", config))):
        cost, run = tune("--task", "fit", "--data", source, "--methods", method, *flags)
        ours = f"{cost.seconds:.1f} s, AUC {test_score(run, method):.4f}"
        yield Row(name, ours, beside, f"{theirs.seconds / cost.seconds:.1f}×", target)


def catboost() -> Iterator[Row]:
    yield from _race(
        "`--methods boosted`, RentTheRunway", real_data("renttherunway.parquet"), "boosted", "CatBoost", "6×"
    )


def optuna() -> Iterator[Row]:
    yield from _race("`--methods K-LF-LR`, 2 million rows", shop_file(2_000_000), "K-LF-LR", "Optuna", "2×")
