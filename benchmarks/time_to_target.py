"""How soon a K-LF-LR search is within 0.002 of the best validation AUC that either side finds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import SCRATCH, Row, python, real_data, shop_file, tune
from harness.results.journal import read_events

SEEDS = 5


def _race(peer: str, source: Path, trials: int) -> np.ndarray:
    """Seconds from launch, (seeds, 2): ours and the peer's. A side that never gets there has infinity."""
    times = []
    for seed in range(SEEDS):
        config, log = SCRATCH / "seed.yaml", SCRATCH / f"{peer}-{seed}.log"
        config.write_text(f"first_seed: {seed}\ntrials: {trials}")
        log.unlink(missing_ok=True)
        cost, run = tune("--task", "fit", "--data", source, "--methods", "K-LF-LR", "--config", config)
        steps = pd.DataFrame([event for event in read_events(run / "journal.jsonl") if event["event"] == "step"])
        steps = steps[steps["trial_id"].str.contains("K-LF-LR")]
        ours = pd.Series(steps["valid"].to_numpy(), steps["at"] - cost.began)
        began = python("-m", "benchmarks.peers", peer, source, seed, trials, log).began
        at, scores = np.loadtxt(log).T
        theirs = pd.Series(scores, at - began)
        target = max(ours.max(), theirs.max()) - 0.002
        times.append([min(side.index[side >= target], default=np.inf) for side in (ours, theirs)])
    return np.array(times)


def _row(work: str, peer: str, times: np.ndarray, target: str) -> Row:
    def spell(seconds: np.ndarray) -> str:
        each = ", ".join(f"{value:.1f}" if np.isfinite(value) else "never" for value in seconds)
        return f"{np.median(seconds):.1f} s ({each})"

    ours, theirs = np.median(times, axis=0)
    ratio = f"{theirs / ours:.2f}×" if np.isfinite(theirs) else "the peer mostly never got there"
    return Row(work, spell(times[:, 0]), f"{peer}: {spell(times[:, 1])}", ratio, target)


def against_tune() -> Iterator[Row]:
    times = _race("tune", real_data("renttherunway.parquet"), 60)
    yield _row(
        "Time to within 0.002, RentTheRunway, 60 trials, median of 5 seeds", "Tune, random, no pruning", times, "3×"
    )


def against_optuna() -> Iterator[Row]:
    times = _race("optuna", shop_file(2_000_000), 30)
    yield _row(
        "Time to within 0.002, 2 million rows, 30 trials, median of 5 seeds", "Optuna and scikit-learn", times, "2×"
    )
