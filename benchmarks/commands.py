"""Each command and the Python API, as users call them."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from benchmarks.measure import SCRATCH, Row, median_seconds, python, real_data, shop_file, title_folder, tune
from harness.api import Predictor, Recommender

_PAPER_METHODS = ("1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML")


def everyday() -> Iterator[Row]:
    yield Row("`--help`", f"{python('-m', 'harness.tune', '--help').seconds:.2f} s", target="0.5 s")
    yield Row("`tune --task fit` on the demo, kernels cached", str(tune("--task", "fit")[0]), target="30 s")
    source = real_data("renttherunway.parquet")
    cost, _ = tune("--task", "fit", "--data", source, "--methods", *_PAPER_METHODS)
    yield Row("Table 2's five methods, RentTheRunway, one seed", f"{cost}, {cost.busy_cores:.1f} cores", target="90 s")


def real_runs() -> Iterator[Row]:
    source = real_data("renttherunway.parquet")
    cost, run = tune("--task", "fit", "--data", source, "--seeds", 3)
    yield Row("All fit methods, RentTheRunway, 3 seeds", str(cost))
    cost, size = python("-m", "harness.report", run), (run / "report.html").stat().st_size
    yield Row("Its report", f"{cost.seconds:.1f} s, {size / 1e6:.1f} MB", target="20 s, 5 MB")
    cost = python("-m", "harness.report", run, "--format", "table")
    yield Row("Its table alone", f"{cost.seconds:.2f} s", target="1.5 s")

    rows = pd.read_parquet(source).sample(1_000_000, replace=True, random_state=0)
    rows.to_csv(SCRATCH / "million.csv", index=False)
    cost = python("-m", "harness.predict", run, "--data", SCRATCH / "million.csv", "--out", SCRATCH / "out.csv")
    yield Row("`predict` with `boosted`, a million rows", str(cost), target="30 s")
    recommender, predictor, row = Recommender(run), Predictor(run), rows.iloc[:1]
    seconds = median_seconds(lambda: recommender.recommend(row), 200)
    yield Row("`Recommender.recommend`, one row", f"{seconds * 1e3:.1f} ms", target="10 ms")
    yield Row("`Predictor.predict`, one row", f"{median_seconds(lambda: predictor.predict(row), 200) * 1e3:.1f} ms")
    cost, _ = tune("--task", "title", "--data", real_data("titles"))
    yield Row("All title methods, 74,019 review histories", str(cost), target="2 minutes")


def sizes() -> Iterator[Row]:
    """Skewed: one item is in a third of the rows, and one customer has up to 10,000, or one session 5,000 views."""
    for rows in (2_000, 200_000, 2_000_000):
        shop, titles = shop_file(rows, skewed=True), title_folder(rows, rows // 4, skewed=True)
        for task, data, new in (("fit", shop, shop), ("title", titles, titles / "sessions_train.csv")):
            cost, run = tune("--task", task, "--data", data)
            times = {"tune": cost.seconds, "report": python("-m", "harness.report", run).seconds}
            calls = {"predict": Predictor(run).predict}
            calls |= {"recommend": Recommender(run).recommend} if task == "fit" else {}
            for command in calls:
                flags = ("--data", new, "--out", SCRATCH / "out.parquet")
                times[command] = python("-m", f"harness.{command}", run, *flags).seconds
            spelled = ", ".join(f"`{command}` {seconds:.1f} s" for command, seconds in times.items())
            yield Row(f"The {task} task on {rows:,} skewed rows", f"{spelled}; {cost.gigabytes:.1f} GB")
            one = pd.read_csv(new, nrows=2)[1:]
            each = (f"`{name}` {median_seconds(partial(call, one), 30) * 1e3:.1f} ms" for name, call in calls.items())
            yield Row("One row of it through the Python API", ", ".join(each))
