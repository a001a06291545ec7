"""The inner loops beside their peers, on one thread."""

import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np
import sacrebleu
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.measure import Row, median_seconds, prepare, real_data
from benchmarks.peers import score_with_scikit_learn
from harness.config import resolve
from trials.fit.factorization.methods import LatentFactors
from trials.fit.factorization.terms import represent
from trials.fit.metric_learning.lmnn import CompiledLMNN, StockLMNN
from trials.fit.metric_learning.method import MetricLearning
from trials.fit.metric_learning.neighbours import vote
from trials.fit.paper import CLASSES
from trials.fit.rows import FitData
from trials.numerics import forest, trees
from trials.title.data.tokens import prefix
from trials.title.evaluation.rule_table import words_kept
from trials.workers import LocalWorkers, Workers

K_LF = resolve({}, {"task": "fit"}).stages["K-LF-LR"].middle() | {"K": 10, "sample_epochs": 0}


def k_lf(data: FitData, shards: int = 1, workers: Workers | None = None) -> LatentFactors:
    return LatentFactors(data, K_LF | {"shards": shards}, 0, {}, workers or LocalWorkers())


def epoch_seconds(method: LatentFactors, epochs: int) -> float:
    return median_seconds(lambda: method.descend(method.epochs + epochs), 1, warm_up=False) / epochs


def epoch() -> Iterator[Row]:
    import cornac

    data = prepare(real_data("renttherunway.parquet")).data
    ratings = cornac.data.Dataset(
        data.customers, data.products, {}, {},
        (data.train.customer.astype(np.int64), data.train.product.astype(np.int64), data.labels.astype(float)),
    )  # fmt: skip

    def cornac_seconds(epochs: int) -> float:
        # A seed puts Cornac on one thread.
        return median_seconds(lambda: cornac.models.MF(k=10, max_iter=epochs, seed=0).fit(ratings), 1, warm_up=False)

    turns = [(epoch_seconds(k_lf(data), 27), (cornac_seconds(28) - cornac_seconds(1)) / 27) for _ in range(15)]
    ours, theirs = np.median(turns, axis=0)
    work = "K-LF epoch with projection, RentTheRunway, K = 10"
    yield Row(work, f"{ours * 1e3:.2f} ms", f"Cornac MF: {theirs * 1e3:.2f} ms", f"{theirs / ours:.1f}×", "2×")


def lmnn() -> Iterator[Row]:
    data = prepare(real_data("renttherunway.parquet")).data
    factorization = k_lf(data)
    factorization.train(45)
    parent = factorization.handover()
    params = {f"{letter}_{name}": value for letter, value in (("r", 0.05), ("p", 0.95), ("q", 0.5)) for name in CLASSES}
    for n, target in ((100, "40×, within 0.002"), (1000, "20×, under 1 GB")):
        method = MetricLearning(data, params | {"n": n, "k": 0.2}, 0, parent, LocalWorkers())
        scale = np.sqrt(method.features.var(axis=1).sum())
        seconds, aucs = [], []
        for kind in (StockLMNN, CompiledLMNN):
            model = kind(n_neighbors=53, max_iter=50, random_state=0)
            fit = partial(model.fit, method.features.T / scale, np.repeat(np.arange(3), n))
            seconds.append(median_seconds(fit, 5) if n == 100 else median_seconds(fit, 1, warm_up=False))
            metric = model.components_ / scale
            method.space = {"metric": np.float32(metric), "prototypes": np.float32(metric @ method.features)}
            aucs.append(method.score())
        tracemalloc.start()
        fit()
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        yield Row(
            f"LMNN fit, {3 * n:,} prototypes, 53 neighbours",
            f"{seconds[1]:.3f} s, {megabytes:.0f} MB allocated, AUC {aucs[1]:.4f}",
            f"stock PyLMNN: {seconds[0]:.2f} s, AUC {aucs[0]:.4f}",
            f"{seconds[0] / seconds[1]:.0f}×",
            target,
        )


def scoring() -> Iterator[Row]:
    data = prepare(real_data("renttherunway.parquet")).data
    method = k_lf(data)
    method.descend(9)
    ours = median_seconds(lambda: (method.train(9), method.score()), 30)
    theirs = median_seconds(lambda: score_with_scikit_learn(method), 30)
    yield _beside("Evaluating a K-LF rung: features, logistic regression, AUC", ours, "scikit-learn", theirs)

    features = represent(method.model(), data.train).T
    params = {"learning_rate": 0.1, "num_leaves": 24, "min_data_in_leaf": 100, "feature_fraction": 0.5, "lambda_l2": 1}
    booster = trees.start(trees.dataset(features, data.labels), params, 0)
    trees.grow(booster, 200)
    stored = trees.dump(booster)
    ours, theirs = (
        median_seconds(lambda: forest.predict(stored, features)),
        median_seconds(lambda: booster.predict(features)),
    )
    yield _beside(f"Scoring {len(features):,} rows with 200 trees", ours, "LightGBM", theirs)

    prototypes, rows, edges = features[:900], features[-20_000:], np.arange(4) * 300
    as_columns = [
        np.ascontiguousarray(matrix.T) for matrix in (rows, np.eye(rows.shape[1], dtype=np.float32), prototypes)
    ]
    neighbours = KNeighborsClassifier(100, algorithm="brute").fit(prototypes, np.arange(900) // 300)
    ours, theirs = (
        median_seconds(lambda: vote(*as_columns, edges, 100)),
        median_seconds(lambda: neighbours.predict_proba(rows)),
    )
    yield _beside("k-NN of 20,000 rows among 900 prototypes, k = 100", ours, "scikit-learn", theirs)


def _beside(work: str, ours: float, peer: str, theirs: float) -> Row:
    return Row(work, f"{ours * 1e3:.0f} ms", f"{peer}: {theirs * 1e3:.0f} ms", f"{theirs / ours:.1f}×")


def rule() -> Iterator[Row]:
    prepared = prepare(real_data("titles"), task_name="title")
    data, texts, xyz = prepared.data, prepared.dataset.rows.titles, np.array([12, 8, 1])
    last, references = data.valid.last_title, texts.take(data.valid_reference).to_pylist()
    cut = list(map(prefix, texts.take(last).to_pylist(), words_kept(data.valid.titles.words(last), xyz)))
    ours = median_seconds(lambda: data.rule_table.score(xyz), 200)
    theirs = median_seconds(lambda: sacrebleu.corpus_bleu(cut, [references], smooth_method="none", force=True))
    work = f"Scoring one more rule on {len(cut):,} sessions"
    yield Row(work, f"{ours * 1e6:.0f} µs", f"sacreBLEU: {theirs:.2f} s", f"{theirs / ours:,.0f}×", "1,000×")
