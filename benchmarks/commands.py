"""Each command and the Python API, as users call them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.measure import SCRATCH, Row, median_seconds, python, real_data, shop_file, title_folder, tune
from harness.api import Predictor, Recommender

_PAPER_METHODS = ("1-LV-LR", "K-LV-LR", "K-LF-LR", "K-LV-ML", "K-LF-ML")


def everyday() -> Iterator[Row]:
    yield Row("`tune --task fit` on the demo", str(tune("--task", "fit")[0]), target="30 s")
    cost, run = tune("--task", "fit", "--data", real_data("renttherunway.parquet"), "--methods", *_PAPER_METHODS)
    yield Row(
        "The paper's five methods, RentTheRunway, one seed", f"{cost}, {cost.busy_cores:.1f} cores", target="60 s"
    )
    cost, size = python("-m", "harness.report", run), (run / "report.html").stat().st_size
    yield Row("Its report", f"{cost.seconds:.1f} s, {size / 1e6:.1f} MB", target="10 s, 3 MB")


def _one_row(call: Callable[[pd.DataFrame], pd.DataFrame], source: Path) -> str:
    return f"{median_seconds(partial(call, pd.read_csv(source, nrows=2)[1:]), 100) * 1e3:.1f} ms"


def _answer(command: str, run: Path, source: Path) -> str:
    return str(python("-m", f"harness.{command}", run, "--data", source, "--out", SCRATCH / "out.parquet"))


def answers() -> Iterator[Row]:
    shop, million = shop_file(2_000_000, skewed=True), SCRATCH / "million.csv"
    run = tune("--task", "fit", "--data", shop, "--methods", "ordered")[1]
    pd.read_csv(shop, nrows=1_000_000).to_csv(million, index=False)
    work = "`recommend` for a million rows, from a run on 2 million skewed rows"
    yield Row(work, _answer("recommend", run, million), target="15 s")
    yield Row("`Recommender.recommend`, one row", _one_row(Recommender(run).recommend, shop), target="5 ms")
    yield Row("`predict` for a million rows", _answer("predict", run, million))
    yield Row("`Predictor.predict`, one row", _one_row(Predictor(run).predict, shop))
    yield Row("`articles`", str(python("-m", "harness.articles", run, "--out", SCRATCH / "articles.csv")))


def title_answers() -> Iterator[Row]:
    folder = title_folder(2_000_000, 500_000, skewed=True)
    run, sessions = (
        tune("--task", "title", "--data", folder, "--methods", "consensus")[1],
        folder / "sessions_train.csv",
    )
    yield Row("`predict` with `consensus`, 2 million skewed sessions", _answer("predict", run, sessions), target="40 s")
    yield Row("`Predictor.predict`, one session", _one_row(Predictor(run).predict, sessions))
