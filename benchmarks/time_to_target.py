"""How soon a K-LF-LR search is within 0.002 of the best validation AUC that either side finds."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import SCRATCH, Row, python, real_data, shop_file, tune
from harness.results.journal import read_events

SEEDS = 5


def _race(peer: str, source: Path) -> pd.DataFrame:
    """Seconds from launch to each side's first score, the target and its last score; infinite for a miss."""
    times = []
    for seed in range(SEEDS):
        config, log = SCRATCH / "seed.yaml", SCRATCH / f"{peer}-{seed}.log"
        config.write_text(f"first_seed: {seed}")
        log.unlink(missing_ok=True)
        cost, run = tune("--task", "fit", "--data", source, "--methods", "K-LF-LR", "--config", config)
        steps = pd.DataFrame([event for event in read_events(run / "journal.jsonl") if event["event"] == "step"])
        steps = steps[steps["trial_id"].str.contains("K-LF-LR")]
        ours = pd.Series(steps["valid"].to_numpy(), steps["at"] - cost.began)
        began = python("-m", "benchmarks.peers", peer, source, seed, log).began
        at, scores = np.loadtxt(log).T
        theirs = pd.Series(scores, at - began)
        target = max(ours.max(), theirs.max()) - 0.002
        for name, side in (("ours", ours), ("theirs", theirs)):
            reached = min(side.index[side >= target], default=np.inf)
            times.append({"side": name, "first": side.index.min(), "reached": reached, "last": side.index.max()})
    return pd.DataFrame(times).set_index("side")


def _rows(data: str, peer: str, times: pd.DataFrame, target: str) -> Iterator[Row]:
    def spell(seconds: pd.Series) -> str:
        each = ", ".join(f"{value:.1f}" if np.isfinite(value) else "never" for value in seconds)
        return f"{seconds.median():.1f} s ({each})"

    for work, seconds, aim in (
        (f"From launch to within 0.002, {data}", times["reached"], target),
        ("Of that, after the first score", times["reached"] - times["first"], ""),
        ("From launch to the last trial's last score", times["last"], ""),
    ):
        ours, theirs = seconds["ours"], seconds["theirs"]
        yield Row(work, spell(ours), f"{peer}: {spell(theirs)}", f"{theirs.median() / ours.median():.1f}×", aim)


def against_tune() -> Iterator[Row]:
    return _rows("RentTheRunway", "Tune", _race("tune", real_data("renttherunway.parquet")), "3×")


def against_optuna() -> Iterator[Row]:
    return _rows("2 million rows", "Optuna", _race("optuna", shop_file(2_000_000)), "2×")
