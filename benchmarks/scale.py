"""Large synthetic inputs: loading, shards, and whole runs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.kernels import K_LF, epoch_seconds, k_lf
from benchmarks.measure import SCRATCH, Row, python, real_data, shop_file, title_folder, tune
from harness.engine.cluster import Cluster
from harness.search.stages import make_task
from trials.fit.rows import FitData

_GIGABIT_BYTES = 1e9 / 8


def loading() -> Iterator[Row]:
    code = "import sys; from harness.search.stages import make_task; make_task('fit', {}).load(sys.argv[1], 'random')"
    small, large = (python("-c", code, shop_file(rows)) for rows in (2_000_000, 20_000_000))
    growth = f"{large.seconds / small.seconds:.1f}× the time, {large.gigabytes / small.gigabytes:.1f}× the memory"
    yield Row("Load 2 million rows from CSV, start-up included", str(small), target="5 s")
    yield Row("Load 20 million rows", str(large), result=growth, target="12×")


def _all_rows(source: Path) -> FitData:
    task = make_task("fit", {})
    dataset = task.load(str(source), "random")
    return task.prepare(dataset, task.split(dataset, "random", 0).for_refit()).data


def shards() -> Iterator[Row]:
    with Cluster("local", 2) as cluster:
        cluster.init()
        from harness.engine.workers import RayWorkers

        workers = RayWorkers(2)
        for rows in (2_000_000, 20_000_000):
            data = _all_rows(shop_file(rows))
            methods = k_lf(data), k_lf(data, 2, workers)
            one, two = np.median([[epoch_seconds(method, 9) for method in methods] for _ in range(7)], axis=0)
            update = methods[1].shards.gather(methods[1].shards.call("train", 0))[0]
            sent = sum(array.nbytes for array in (*update.shared, update.product_share, update.item_share))
            yield Row(
                f"Epoch on {rows:,} rows, {data.customers:,} customers, {data.products:,} products, 2 shards",
                f"{two * 1e3:.0f} ms; a shard sends {sent / 1e6:.1f} MB a round",
                f"1 shard: {one * 1e3:.0f} ms",
                f"{one / two:.2f}×",
                "1.6×" * (rows > 2e6),
            )
    for nodes in (16, 64):
        received = (nodes - 1) * sent
        seconds = one / nodes + received / (10 * _GIGABIT_BYTES)
        work = f"Estimate, not measured: that epoch on {nodes} nodes, a shard each, at 10 Gbit/s"
        yield Row(work, f"{seconds * 1e3:.0f} ms; a shard receives {received / 1e6:.0f} MB a round")


def sharded_search() -> Iterator[Row]:
    config = SCRATCH / "k10.yaml"
    config.write_text("stages: {K-LF-LR: {space: {K: 10}}}")
    for rows in (2_000_000, 20_000_000):
        flags = ("--methods", "K-LF-LR", "--trials", 12, "--shards", 2, "--config", config)
        cost, _ = tune("--task", "fit", "--data", shop_file(rows), *flags)
        yield Row(f"A 12-trial search with 2 shards on {rows:,} rows", str(cost), target="8 GB" * (rows > 2e6))


def eight_million() -> Iterator[Row]:
    data = shop_file(8_000_000)
    cost, run = tune("--task", "fit", "--data", data)
    yield Row("Default `tune` on 8 million rows", str(cost), target="30 minutes and 12 GB in all")
    yield Row("Then `report`", str(python("-m", "harness.report", run)))
    advice = python("-m", "harness.recommend", run, "--data", data, "--out", SCRATCH / "advice.parquet")
    yield Row("Then `recommend`, for every row", str(advice))


def amazon_size() -> Iterator[Row]:
    flags = ("--task", "title", "--data", title_folder(3_600_000, 1_550_000))
    cost, _ = tune(*flags, "--methods", "Rule1", "Rule1+2")
    yield Row("The title paper's methods on 3.6 million sessions", str(cost), target="5 minutes, 8 GB")
    yield Row("All five title methods", str(tune(*flags)[0]), target="20 minutes, 12 GB")


def shard_accuracy() -> Iterator[Row]:
    config = SCRATCH / "fixed.yaml"
    config.write_text(f"stages: {{K-LF-LR: {{rungs: [9], space: {K_LF}}}}}")
    for count in (1, 2, 4, 8):
        flags = ("--methods", "K-LF-LR", "--shards", count, "--cpus", max(count, 2), "--config", config)
        _, run = tune("--task", "fit", "--data", real_data("renttherunway.parquet"), *flags)
        auc = pd.read_parquet(run / "leaderboard.parquet")["test"].iloc[-1]
        yield Row(f"One K-LF configuration on RentTheRunway, `--shards {count}`", f"AUC {auc:.6f}", target="± 0.003")
