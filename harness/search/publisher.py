"""Scoring chosen models on the test rows, and storing them. It works in the driver, beside the searches."""

import json
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from harness.results import storage
from harness.results.folder import RunFolder
from harness.results.journal import Journal
from harness.results.significance import BUCKETS
from harness.search.experiment import Experiment
from harness.search.search import Search
from harness.tasks import paper_of
from trials.contract import Model, Prepared, Task


class Publisher:
    def __init__(self, task: Task, folder: RunFolder, journal: Journal) -> None:
        self.task = task
        self.folder = folder
        self.journal = journal
        self._thread = ThreadPoolExecutor(1)
        self._pending: list[Future[None]] = []

    def store_encoder(self, prepared: Prepared) -> None:
        path = self.folder.model_path(prepared.dataset.name, prepared.split.seed, "encoder")
        self._pending.append(self._thread.submit(storage.write_model, path, prepared.encoder))

    def analyse(self, prepared: Prepared, first: bool) -> None:
        self._pending.append(self._thread.submit(self._analyse, prepared, first))

    def publish(self, experiment: Experiment, search: Search, model: Model, valid: float) -> None:
        assert experiment.prepared
        self._pending.append(self._thread.submit(self._publish, experiment.prepared, search, model, valid))

    def check(self, wait: bool = False) -> None:
        """Raise what went wrong in the background."""
        while self._pending and (wait or self._pending[0].done()):
            self._pending.pop(0).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _analyse(self, prepared: Prepared, first: bool) -> None:
        name, seed = prepared.dataset.name, prepared.split.seed
        analysis = self.task.analyse(prepared)
        about = pd.DataFrame({"notes": ["\n".join(analysis.notes)], "too_small": [analysis.too_small]})
        for table, rows in (analysis.tables | {"splits": about}).items():
            self.folder.write_part(table, rows, dataset=name, seed=seed)
        for companion, model in (self.task.companions(prepared.dataset, prepared.split) if first else {}).items():
            storage.write_model(self.folder.model_path(name, "all-rows", companion), model)
        self.journal.append("analysis", dataset=name, seed=seed)

    def _publish(self, prepared: Prepared, search: Search, model: Model, valid: float) -> None:
        dataset, split, method = prepared.dataset, prepared.split, search.stage.name
        owner: dict[str, Any] = {"dataset": dataset.name, "seed": split.seed, "method": method}
        storage.write_model(self.folder.model_path(dataset.name, split.seed, method), model)
        evaluation = self.task.evaluate(prepared, search.stage.method, model)
        # A customer has the same bucket under every seed, so the bootstrap sees that splits overlap.
        influence = np.bincount(evaluation.clusters % BUCKETS, evaluation.influence, BUCKETS)
        tables = {"predictions": evaluation.predictions, "influence": pd.DataFrame({"buckets": [influence]})}
        for table, rows in (evaluation.tables | tables).items():
            self.folder.write_part(table, rows, **owner)

        task, paper = self.folder.record["task"], paper_of(self.folder.record["task"])
        published = paper.table2.get(dataset.published_as or "", {}) if split.kind == "random" else {}
        trials = [trial for link in search.lineage for trial in link.trials]
        row = {"task": task, "dataset": dataset.name, "split": split.kind, "seed": split.seed, "method": method}
        row |= {"metric": paper.metric, "valid": valid, "test": evaluation.score, "paper": published.get(method)}
        row |= {"params": json.dumps(search.chain(search.ranking[0])), "trials": len(trials)}
        row["seconds"] = sum(trial.seconds for trial in trials) + sum(link.final_seconds for link in search.lineage)
        row |= {"synthetic": dataset.synthetic} | evaluation.metrics
        self.journal.append("result", **owner, row=row)
        self.folder.write_views(only="leaderboard")
