"""Large synthetic inputs: joining returns, shards, and whole runs."""

import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.kernels import epoch_seconds, k_lf
from benchmarks.measure import Row, export_files, prepare, python, real_data, shop_file, title_folder, tune
from harness.engine.cluster import Cluster
from harness.search.stages import make_task
from trials.fit.rows import FitData

_GIGABIT_BYTES = 1e9 / 8


def returns() -> Iterator[Row]:
    code = (
        "import sys; from harness.search.stages import make_task; "
        "make_task('fit', {'returns': sys.argv[2]}).load(sys.argv[1], 'random')"
    )
    small, large = (python("-c", code, *export_files(lines)) for lines in (2_000_000, 20_000_000))
    growth = f"{large.seconds / small.seconds:.1f}× the time, {large.gigabytes / small.gigabytes:.1f}× the memory"
    yield Row("Read 2 million order lines and join 500,000 returns", str(small), target="10 s")
    yield Row("Ten times as many", str(large), result=growth, target="12×")


def _all_rows(source: Path) -> FitData:
    task = make_task("fit", {})
    dataset = task.load(str(source), "random")
    return task.prepare(dataset, task.split(dataset, "random", 0).for_refit()).data


def _bytes_per_round(data: FitData, count: int) -> int:
    """The most that one of `count` shards receives from the others in an epoch."""
    method = k_lf(data, count)
    updates = method.shards.scatter("descend", 0, *method.slices)
    return max(
        sum(len(pickle.dumps((updates[own][other], method.slices[other]))) for other in range(count) if other != own)
        for own in range(count)
    )


def shards() -> Iterator[Row]:
    data = _all_rows(shop_file(20_000_000))
    received = {count: _bytes_per_round(data, count) for count in (2, 8)}
    ours, peer = (f"{count} shards: {received[count] / 1e6:.1f} MB" for count in (8, 2))
    work = f"What a shard receives in a round, with {data.products:,} products"
    yield Row(work, ours, peer, f"{received[8] / received[2]:.2f}×", "at most 2×")
    with Cluster("local", 2):
        from harness.engine.workers import RayWorkers

        methods = k_lf(data), k_lf(data, 2, RayWorkers(2))
        one, two = np.median([[epoch_seconds(method, 9) for method in methods] for _ in range(7)], axis=0)
    work = "Epoch on those 20 million rows, 2 shards"
    yield Row(work, f"{two * 1e3:.0f} ms", f"1 shard: {one * 1e3:.0f} ms", f"{one / two:.2f}×", "1.6×")
    for nodes in (16, 64):
        traffic = 2 * received[2] * (nodes - 1) / nodes
        work = f"Estimate, not measured: that epoch on {nodes} nodes, a shard each, at 10 Gbit/s"
        yield Row(
            work, f"{(one / nodes + traffic / (10 * _GIGABIT_BYTES)) * 1e3:.0f} ms; {traffic / 1e6:.0f} MB a shard"
        )


def shard_accuracy() -> Iterator[Row]:
    for name, source in (("RentTheRunway", real_data("renttherunway.parquet")), ("a planted shop", shop_file(200_000))):
        data, aucs = prepare(source).data, []
        for count in (1, 2, 4, 8):
            (method := k_lf(data, count)).train(45)
            aucs.append(f"{method.score():.5f}")
        yield Row(f"Validation AUC of one K-LF on {name}, with 1, 2, 4 and 8 shards", ", ".join(aucs), target="± 0.003")


def eight_million() -> Iterator[Row]:
    cost = tune("--task", "fit", "--data", shop_file(8_000_000))[0]
    yield Row("Default `tune` on 8 million rows", str(cost), target="10 minutes, 8 GB")


def amazon_size() -> Iterator[Row]:
    cost = tune("--task", "title", "--data", title_folder(3_600_000, 1_550_000), "--split", "new-items")[0]
    yield Row("All five title methods on 3.6 million sessions, `new-items`", str(cost), target="5 minutes, 8 GB")
