"""Timing, memory and inputs for the benchmarks."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.csv

from harness.search.stages import make_task
from trials.contract import Prepared
from trials.fit.data.synthetic import synthetic_shop
from trials.title.data import synthetic

ROOT = Path(__file__).parents[1]
_SCRATCH = tempfile.TemporaryDirectory(prefix="benchmarks-")
SCRATCH = Path(os.environ.get("BENCHMARK_FOLDER", _SCRATCH.name))  # name one to keep the inputs and runs


class Row(NamedTuple):
    work: str
    ours: str
    peer: str = ""
    result: str = ""
    target: str = ""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # peak, of the whole process tree, with shared pages counted once
    busy_cores: float
    last_line: str  # of what it printed

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def real_data(name: str) -> Path:
    if "HARNESS_TEST_DATA" not in os.environ:
        sys.exit(f"This benchmark needs HARNESS_TEST_DATA, a folder that holds {name}.")
    return Path(os.environ["HARNESS_TEST_DATA"], name).resolve()


def prepare(source: Path | str, seed: int = 0, task_name: str = "fit") -> Prepared:
    task = make_task(task_name, {})
    dataset = task.load(str(source), "random")
    return task.prepare(dataset, task.split(dataset, "random", seed))


def median_seconds(work: Callable[[], object], repeats: int = 5, warm_up: bool = True) -> float:
    times = []
    for _ in range(repeats + warm_up):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return float(np.median(times[warm_up:]))


def python(*args: object) -> Cost:
    """Run Python with these arguments, as a user would."""
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    peak, began = 0, time.time()
    psutil.cpu_percent()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, args)], cwd=ROOT, env=environment, stdout=log, stderr=log)
        pause = 0.05
        while True:
            try:
                process.wait(pause)
                break
            except subprocess.TimeoutExpired:
                sampled = time.perf_counter()
                peak = max(peak, _memory(process.pid))
                pause = max(0.05, 30 * (time.perf_counter() - sampled))  # sampling must not slow the work
        seconds = time.time() - began
        log.seek(0)
        printed = log.read().strip()
    if process.returncode:
        raise RuntimeError(printed[-3000:])
    return Cost(seconds, peak / 1e9, psutil.cpu_percent() * psutil.cpu_count() / 100, printed.rpartition("\n")[2])


def _memory(pid: int) -> int:
    try:
        process = psutil.Process(pid)
        return sum(member.memory_full_info().pss for member in [process, *process.children(recursive=True)])
    except psutil.Error:  # one of them ended
        return 0


def tune(*args: object) -> tuple[Cost, Path]:
    out = Path(tempfile.mkdtemp(dir=SCRATCH))
    return python("-m", "harness.tune", *args, "--out", out), out


def shop_file(rows: int, skewed: bool = False) -> Path:
    """A synthetic CSV with a customer per 4 rows and about a product per 67."""
    path = SCRATCH / f"shop-{rows}{'-skewed' * skewed}.csv"
    if path.exists():
        return path
    shop = synthetic_shop(rows, rows // 4, max(rows // 667, 20), seed=7).drop(columns=["true_gap", "date"])
    if skewed:
        shop.loc[::3, "item_id"] = 0
        shop.loc[: min(10_000, rows // 20) - 1, "user_id"] = 0
    pyarrow.csv.write_csv(pa.Table.from_pandas(shop), path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return path


def title_folder(sessions: int, products: int, skewed: bool = False) -> Path:
    folder = SCRATCH / f"titles-{sessions}{'-skewed' * skewed}"
    if folder.exists():
        return folder
    catalogue, views = synthetic.synthetic_shop(sessions, products, seed=7)
    if skewed:
        popular = views["locale"].map(catalogue.groupby("locale")["id"].first())
        views.loc[::3, "prev_items"] = views["prev_items"].str[:-1] + " '" + popular + "']"
        views.loc[0, "prev_items"] = " ".join(catalogue.loc[catalogue["locale"] == views["locale"][0], "id"][:5000])
    folder.mkdir()
    catalogue.to_csv(folder / "products_train.csv", index=False)
    views.to_csv(folder / "sessions_train.csv", index=False)
    return folder


def test_score(run: Path, method: str) -> float:
    return pd.read_parquet(run / "leaderboard.parquet").set_index("method").loc[method, "test"]


def export_files(lines: int) -> tuple[Path, Path]:
    """Synthetic order lines with no labels, and a returns file for a quarter of them."""
    random, orders, returns = np.random.default_rng(7), SCRATCH / "orders.csv", SCRATCH / "returns.csv"
    order, item, size = (
        np.arange(lines) // 2,
        random.integers(lines // 667, size=lines),
        random.integers(10, size=lines),
    )
    table = pa.table(
        {
            "order_id": order,
            "user_id": random.integers(lines // 4, size=lines)[order],
            "item_id": item,
            "sku": item * 10 + size,
            "size": size * 2,
            "date": np.datetime64("2024-01-01") + order * 1400 // lines,
        }
    )
    returned = table.select(["order_id", "sku"]).take(random.permutation(lines)[: lines // 4])
    reasons = pa.array(["SIZE_TOO_SMALL", "SIZE_TOO_LARGE", "STYLE"]).take(random.integers(3, size=len(returned)))
    for own, path in ((table, orders), (returned.append_column("return_reason", reasons), returns)):
        pyarrow.csv.write_csv(own, path, pyarrow.csv.WriteOptions(quoting_style="none"))
    return orders, returns
