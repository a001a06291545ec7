"""What someone would write without the harness: `python -m benchmarks.peers tune|optuna FILE SEED LOG`.

Both search K-LF-LR's default space with its default rungs and budget, on our reader and kernels, and
append `time score` lines to LOG.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.config import resolve
from harness.search.stages import make_task
from trials.fit.factorization.methods import LatentFactors
from trials.fit.rows import FitData
from trials.workers import LocalWorkers

SPEC = resolve({}, {"task": "fit"}).stages["K-LF-LR"]
SPACE: dict[str, Any] = SPEC.space


def record(log: str, score: float) -> None:
    with Path(log).open("a") as file:
        file.write(f"{time.time()} {score}\n")


def random_search_on_tune(data: FitData, seed: int, log: str) -> None:
    from harness.engine.cluster import Cluster

    with Cluster("local", 2) as cluster:
        cluster.init()
        import numpy as np
        from ray import tune

        def trial(params: dict[str, Any], data: FitData) -> None:
            method = LatentFactors(data, params | {"shards": 1}, seed, {}, LocalWorkers())
            for steps in SPEC.rungs:
                method.train(steps)
                record(log, score := method.score())
                tune.report({"valid": score})

        np.random.seed(seed)
        space = {
            name: tune.loguniform(r.low, r.high) if r.log else tune.randint(r.low, r.high + 1)
            for name, r in SPACE.items()
        }
        tune.Tuner(
            tune.with_parameters(trial, data=data),
            param_space=space,
            tune_config=tune.TuneConfig(num_samples=SPEC.trials, reuse_actors=True, max_concurrent_trials=2),
            run_config=tune.RunConfig(storage_path=f"{log}.tune", verbose=0),
        ).fit()


def score_with_scikit_learn(method: LatentFactors) -> float:
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score

    sample, valid = (features.T for features in method._probe())
    scale = sample.var(axis=0).sum() ** 0.5
    classifier = LogisticRegression(C=1 / (method.params["classifier_l2"] * len(sample)))
    classifier.fit(sample / scale, method.data.labels[: len(sample)])
    return roc_auc_score(method.data.valid_labels, classifier.predict_proba(valid / scale), multi_class="ovr")


def optuna_with_scikit_learn(data: FitData, seed: int, log: str) -> None:
    import threading

    import optuna
    import sklearn.linear_model  # noqa: F401  (before two threads race to import it)

    per_thread = threading.local()

    def objective(trial: optuna.Trial) -> float:
        suggest = {False: trial.suggest_int, True: trial.suggest_float}
        params = {name: suggest[r.log](name, r.low, r.high, log=r.log) for name, r in SPACE.items()}
        method = LatentFactors(
            data, params | {"shards": 1}, seed, {}, vars(per_thread).setdefault("own", LocalWorkers())
        )
        for steps in SPEC.rungs:
            method.descend(steps)
            score = score_with_scikit_learn(method)
            record(log, score)
            trial.report(score, steps)
            if trial.should_prune():
                raise optuna.TrialPruned
        return score

    pruner = optuna.pruners.SuccessiveHalvingPruner(SPEC.rungs[0], int(SPEC.reduction))
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    study.optimize(objective, SPEC.trials, n_jobs=2, catch=ValueError)  # the kernels release the GIL


if __name__ == "__main__":
    peer, source, seed, log = sys.argv[1:]
    pa.set_cpu_count(2)
    task = make_task("fit", {})
    dataset = task.load(source, "random")
    prepared = task.prepare(dataset, task.split(dataset, "random", int(seed)))
    {"tune": random_search_on_tune, "optuna": optuna_with_scikit_learn}[peer](prepared.data, int(seed), log)
