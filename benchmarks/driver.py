"""Whether one driver can feed many workers: its CPU per trial, and how busy it keeps them."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from benchmarks.measure import ROOT, SCRATCH, Row
from harness.store.journal import read_events
from trials.fit.method import ItemRate
from trials.settings import MethodSpec

_CPUS, _SECONDS, _PARAMETERS = 16, 0.25, 10


class Sleeper(ItemRate):
    """Sleeps in place of training. Its score is minus the squared distance of its parameters from 0.3."""

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        """Any space will do."""

    def train(self, steps: int) -> None:
        time.sleep(_SECONDS)
        self.shares = np.full((3, self.data.items + 1), 1 / 3, np.float32)

    def score(self) -> float:
        return -sum((value - 0.3) ** 2 for value in self.params.values())


def _search(trials: int) -> tuple[Path, pd.Series]:
    """The run folder, and the driver's CPU seconds by the time of day."""
    out = Path(tempfile.mkdtemp(dir=SCRATCH))
    space = {f"x{index}": {"low": 0.0, "high": 1.0} for index in range(_PARAMETERS)}
    stage = {"class": "benchmarks.driver.Sleeper", "trials": trials, "space": space}
    config = SCRATCH / "sleeper.yaml"
    config.write_text(yaml.safe_dump({"task": "fit", "methods": ["sleeper"], "stages": {"sleeper": stage}}))
    command = [sys.executable, "-m", "harness.tune", "--config", str(config), "--cpus", str(_CPUS), "--out", str(out)]
    process, used = psutil.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), {}
    while process.poll() is None:
        used[time.time()] = sum(process.cpu_times()[:2])
        time.sleep(0.1)
    assert process.returncode == 0
    return out, pd.Series(used)


def driver() -> Iterator[Row]:
    for trials in (1500, 5000):
        out, used = _search(trials)
        ended = np.array([e["at"] for e in read_events(out / "journal.jsonl", ("step",)) if "sleeper" in e["trial_id"]])
        around = 1000 if trials == 1500 else trials - 250
        first, last = ended[around - 250], ended[around + 249]
        per_trial = np.diff(np.interp([first, last], used.index, used))[0] / 499
        yield Row(
            f"The driver's CPU per trial, over the 500 trials around trial {around:,}",
            f"{per_trial * 1e3:.1f} ms",
            target="10 ms",
        )
        if trials == 1500:
            busy = trials * _SECONDS / _CPUS / (ended[-1] - ended[0] + _SECONDS)
            settled = (trials - 300) * _SECONDS / _CPUS / (ended[-1] - ended[299])
            work = f"{_CPUS} workers on 2 cores, {trials:,} trials that sleep {_SECONDS} s"
            yield Row(work, f"{busy:.0%} busy from the first trial, {settled:.0%} once all have started", target="80%")
        best = json.loads(pd.read_parquet(out / "leaderboard.parquet")["params"].iloc[-1])["sleeper"]
        distance = sum((best[f"x{index}"] - 0.3) ** 2 for index in range(_PARAMETERS))
        yield Row(f"The best of those {trials:,} trials: its squared distance from the optimum", f"{distance:.4f}")
