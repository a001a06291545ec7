"""The Python API: a run's models, on DataFrames. See docs/predicting.md."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeAlias

import pandas as pd

from harness.config import merge
from harness.results import storage
from harness.results.folder import RunFolder
from harness.stages import find_method, make_task, match_name
from trials.contract import DEMO
from trials.errors import InputError

Rows: TypeAlias = pd.DataFrame | str | PathLike[str]


def _source(rows: Rows) -> Path | pd.DataFrame:
    return rows if isinstance(rows, pd.DataFrame) else Path(rows)


def _aligned(answers: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    return answers.set_axis(rows.index) if isinstance(rows, pd.DataFrame) else answers


class Predictor:
    """One method's model.

    By default: the method with the best mean validation score, and its refit if the run has one, else
    the model that was evaluated on the first seed. `input` overrides the run's settings for reading rows.
    """

    def __init__(
        self,
        run: str | PathLike[str],
        method: str | None = None,
        *,
        model: Literal["evaluated", "refit"] | None = None,
        seed: int | None = None,
        dataset: str | None = None,
        input: dict[str, Any] | None = None,
    ) -> None:
        folder = RunFolder.open(Path(run))
        record, config, board = folder.dataset(dataset), folder.record["config"], folder.table("leaderboard")
        if board.empty or (board := board[board["dataset"] == record["name"]]).empty:
            raise InputError(f"{run} has no finished method yet; --resume it.")
        scores = board.groupby("method", sort=False)["valid"].mean()
        self.method = match_name(method, list(scores.index), "method") if method else str(scores.idxmax())
        self.task_name: str = config["task"]
        self.synthetic: bool = record["synthetic"]

        refit = record["refit"] if self.method in record.get("refit", {}).get("methods", ()) else None
        if model == "refit" and not refit:
            raise InputError(f"{run} has no refit of {self.method}; make one with harness.tune --out {run} --refit.")
        if refit and (model == "refit" or (model is None and seed is None)):
            version, settings, self.synthetic = refit["folder"], refit["input"], refit["source"] == DEMO
            self.description = f"{self.method}, refit on {refit['data']}"
        else:
            seeds = sorted(board.loc[board["method"] == self.method, "seed"].tolist())
            version, settings = seeds[0] if seed is None else seed, config["input"]
            if version not in seeds:
                raise InputError(f"{self.method} has no model for seed {seed}; it has {', '.join(map(str, seeds))}.")
            self.description = f"{self.method}, evaluated on seed {version}"
        self._task = make_task(config["task"], merge(settings, input or {}))
        class_path, code_folder = (record["stages"][self.method]["class"], folder.record["request"]["code_folder"])
        self._class = find_method(self.method, class_path, self._task, code_folder)
        self._encoder = storage.read_model(folder.model_path(record["name"], version, "encoder"))
        self._model = storage.read_model(folder.model_path(record["name"], version, self.method))

    def predict(self, rows: Rows) -> pd.DataFrame:
        """One row per input row: the task's answer, and its `basis`."""
        return _aligned(self._task.answer(self._encoder, self._class, self._model, _source(rows)), rows)


class Recommender:
    """The size advice of a fit run, from its refit if it has one."""

    def __init__(
        self, run: str | PathLike[str], *, dataset: str | None = None, input: dict[str, Any] | None = None
    ) -> None:
        from trials.fit.recommendation import Adviser

        folder = RunFolder.open(Path(run))
        if folder.record["task"] != "fit":
            raise InputError(f"{run} is a run of the {folder.record['task']} task; size advice needs a fit run.")
        record = folder.dataset(dataset)
        refit = record.get("refit") or {"folder": "all-rows", "input": folder.record["config"]["input"]}
        self.synthetic: bool = refit.get("source", record["source"]) == DEMO
        self.description = (
            f"size advice, refit on {refit['data']}"
            if "data" in refit
            else f"size advice, from all rows of {record['name']}"
        )
        model = storage.read_model(folder.model_path(record["name"], refit["folder"], "size-advice"))
        self._adviser = Adviser(model, make_task("fit", merge(refit["input"], input or {})).settings)

    def recommend(self, rows: Rows) -> pd.DataFrame:
        """One row per input row: `recommended_size`, `probability`, `size_probabilities` and `basis`."""
        return _aligned(self._adviser.recommend(_source(rows)), rows)
