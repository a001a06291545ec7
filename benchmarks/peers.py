"""What someone would write without the harness: `python -m benchmarks.peers optuna|catboost FILE`.

Both use our reader and our split of seed 0, and print their test AUC.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import threading
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.measure import prepare
from harness.config import resolve
from trials.contract import Prepared
from trials.fit.factorization.methods import LatentFactors
from trials.fit.factorization.terms import represent
from trials.fit.rows import Rows
from trials.workers import LocalWorkers


def score_with_scikit_learn(method: LatentFactors) -> tuple[float, Pipeline]:
    (features, labels), (valid, valid_labels) = method.represent("classifier"), method.represent("valid")
    classifier = make_pipeline(StandardScaler(), LogisticRegression()).fit(features.T, labels)
    return roc_auc_score(valid_labels, classifier.predict_proba(valid.T), multi_class="ovr"), classifier


def with_optuna(prepared: Prepared) -> np.ndarray:
    """K-LF-LR's default space, rungs and budget, on our kernels: TPE and successive halving in two threads."""
    import optuna

    spec, per_thread, finished = resolve({}, {"task": "fit"}).stages["K-LF-LR"], threading.local(), []
    space: dict[str, Any] = spec.space

    def objective(trial: optuna.Trial) -> float:
        suggest = {False: trial.suggest_int, True: trial.suggest_float}
        ranges = {name: r for name, r in space.items() if hasattr(r, "low")}
        params = spec.middle() | {name: suggest[r.log](name, r.low, r.high, log=r.log) for name, r in ranges.items()}
        workers = vars(per_thread).setdefault("workers", LocalWorkers())
        method = LatentFactors(prepared.data, params | {"shards": 1, "sample_epochs": 0}, 0, {}, workers)
        for steps in spec.rungs:
            method.descend(steps)
            score, classifier = score_with_scikit_learn(method)
            trial.report(score, steps)
            if steps < spec.rungs[-1] and trial.should_prune():
                raise optuna.TrialPruned
        if not finished or score > finished[0]:
            method.train(steps)
            finished[:] = score, method.model(), classifier
        return score

    pruner = optuna.pruners.SuccessiveHalvingPruner(spec.rungs[0], int(spec.reduction))
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, spec.trials, n_jobs=2, catch=ValueError)  # the kernels release the GIL
    _, model, classifier = finished
    return classifier.predict_proba(represent(model, prepared.test).T)


def with_catboost(prepared: Prepared) -> np.ndarray:
    """Default settings, ids as categories, the body data, and at most 600 rounds with early stopping."""
    import pandas as pd
    from catboost import CatBoostClassifier, Pool

    def pool(rows: Rows, labels: np.ndarray | None = None) -> Pool:
        ids = {"customer": rows.customer, "item": rows.item, "product": rows.product, **rows.categories}
        return Pool(pd.DataFrame({**ids, "size": rows.size, **rows.numbers}), labels, cat_features=list(ids))

    data = prepared.data
    model = CatBoostClassifier(600, early_stopping_rounds=50, verbose=False, allow_writing_files=False)
    model.fit(pool(data.train, data.labels), eval_set=pool(data.valid, data.valid_labels))
    return model.predict_proba(pool(prepared.test))


if __name__ == "__main__":
    peer, source = sys.argv[1:]
    prepared = prepare(source)
    probabilities = {"optuna": with_optuna, "catboost": with_catboost}[peer](prepared)
    print(roc_auc_score(prepared.dataset.rows.label[prepared.split.test], probabilities, multi_class="ovr"))
