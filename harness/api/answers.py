"""A run's models, on new rows."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias

import pandas as pd

from harness.config import merge
from harness.search.stages import make_task, match_name
from harness.search.trust import stored_method, stored_model
from harness.store import files
from harness.store.folder import ALL_ROWS, RunFolder
from harness.tasks import entry_of
from trials.contract import DEMO
from trials.errors import InputError

Location: TypeAlias = str | PathLike[str]
Rows: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]] | Location


def _source(rows: Rows) -> Path | pd.DataFrame:
    """A path, or else a DataFrame: a dict is one row or, if its values are lists, columns."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, str | PathLike):
        return Path(rows)
    if isinstance(rows, Mapping):
        is_columns = any(map(pd.api.types.is_list_like, rows.values()))
        return pd.DataFrame(dict(rows) if is_columns else [rows], dtype=object)
    return pd.DataFrame(list(rows), dtype=object)  # as objects, or a gap would turn long ids into floats


def _settings(stored: dict[str, Any], changes: dict[str, Any] | None, catalogue: Location | None) -> dict[str, Any]:
    """The run's `input`, with the caller's changes. The model holds what the run's own catalogue said."""
    kept = {key: value for key, value in stored.items() if key != "catalogue"}
    return merge(kept, (changes or {}) | ({"catalogue": str(catalogue)} if catalogue else {}))


class Predictor:
    """One method's model.

    Args:
        run: The run folder.
        method: By default the task's own choice (`ordered`, for fit), else the best on validation rows.
        model: `evaluated` or `refit`. By default the refit, if the run has one.
        seed: Which seed's evaluated model; by default the first.
        dataset: Which data set's model, if the run has several.
        input: Changes to the run's settings for reading rows, as under a config's `input`.
        catalogue: A catalogue file, which adds to the run's own.
        trust_code: Allow the code that someone else's run names, or that has changed since the run, to run.

    Attributes:
        description: Which model answers.
        question: What its answers mean, where the task's methods differ in that.
    """

    def __init__(
        self, run: Location, method: str | None = None, *, model: Literal["evaluated", "refit"] | None = None,
        seed: int | None = None, dataset: str | None = None, input: dict[str, Any] | None = None,
        catalogue: Location | None = None, trust_code: bool = False,
    ) -> None:  # fmt: skip
        folder = RunFolder.open(Path(run))
        record, config, board = folder.dataset(dataset), folder.record["config"], folder.table("leaderboard")
        if not record["stages"]:
            raise InputError(f"{run} has no leaderboard, and so no model to predict with. {' '.join(record['notes'])}")
        if (board := board[board["dataset"] == record["name"]]).empty:
            raise InputError(f"{run} has no finished method yet; --resume it.")
        self.entry, scores = entry_of(config["task"]), board.groupby("method", sort=False)["valid"].mean()
        default = self.entry.default_method if self.entry.default_method in scores else scores.idxmax()
        self.method = match_name(method or str(default), list(scores.index), "method")
        self.synthetic: bool = record["synthetic"]

        refit = record["refit"] if self.method in record.get("refit", {}).get("methods", ()) else None
        if model == "refit" and not refit:
            raise InputError(f"{run} has no refit of {self.method}; make one with harness.tune --out {run} --refit.")
        if refit and (model == "refit" or (model is None and seed is None)):
            origin, version, settings = refit, refit["folder"], refit["input"]
            self.description, self.synthetic = f"{self.method}, refit on {refit['data']}", refit["source"] == DEMO
        else:
            seeds = sorted(board.loc[board["method"] == self.method, "seed"].tolist())
            origin, version, settings = record, seeds[0] if seed is None else seed, config["input"]
            if version not in seeds:
                raise InputError(f"{self.method} has no model for seed {seed}; it has {', '.join(map(str, seeds))}.")
            self.description = f"{self.method}, evaluated on seed {version}"

        stage = record["stages"][self.method]
        self._task = make_task(config["task"], _settings(settings, input, catalogue))
        self._class = stored_method(folder, self.method, stage, self._task, trust_code)
        self.question = self._class.question
        self._encoder = files.read_model(folder.model_path(record["name"], version, "encoder"))
        is_own_method = stage["class"] not in self.entry.methods
        self._model = stored_model(folder, record["name"], version, self.method, is_own_method, trust_code)
        if origin.get("model_format") == 1:
            self._encoder = self._task.upgrade("encoder", self._encoder, self._encoder)
            self._model = self._task.upgrade(stage["class"], self._model, self._encoder)

    def predict(self, rows: Rows) -> pd.DataFrame:
        """Answer `rows`: a DataFrame, a path, a dict or a list of dicts. There is one answer per row, in order."""
        source = _source(rows)
        answers = self._task.answer(self._encoder, self._class, self._model, source)
        return answers.set_axis(source.index) if isinstance(source, pd.DataFrame) else answers

    def embeddings(self) -> dict[str, pd.DataFrame]:
        """The vectors that the model learned, with their ids: for a factorization, `customers` and `products`."""
        if not (found := self._task.embeddings(self._encoder, self._class, self._model)):
            raise InputError(f"{self.method} learns no embeddings.")
        return found


class _Companion:
    """A model that a run trains on all rows, from its refit if it has one."""

    def __init__(
        self, run: Location, name: str, dataset: str | None, input: dict[str, Any] | None, catalogue: Location | None
    ) -> None:
        folder, spelled = RunFolder.open(Path(run)), name.replace("-", " ")
        task_name, record = folder.record["task"], folder.dataset(dataset)
        if name not in (companions := entry_of(task_name).companions):
            raise InputError(f"{run} is a run of the {task_name} task, which gives no {spelled}.")
        refit = record.get("refit")
        origin, version = (refit, refit["folder"]) if refit else (record, ALL_ROWS)
        settings = refit["input"] if refit else folder.record["config"]["input"]
        self.synthetic: bool = origin["source"] == DEMO
        self.description = (
            f"{spelled}, refit on {refit['data']}" if refit else f"{spelled}, from all rows of {record['name']}"
        )
        task = make_task(task_name, _settings(settings, input, catalogue))
        if not (path := folder.model_path(record["name"], version, name)).exists():
            remedy = "--refit makes them" if folder.finished else "--resume it"
            raise InputError(
                f"{run} has no {spelled}: it is unfinished or older, or its config turns them off; {remedy}."
            )
        model = files.read_model(path)
        if origin.get("model_format") == 1:
            model = task.upgrade(name, model, model)
        self._answerer = resolve_name(companions[name])(model, task.settings)


class Recommender(_Companion):
    """The size advice of a fit run.

    Args:
        run: The run folder.
        dataset: Which data set's advice, if the run has several.
        input: Changes to the run's settings for reading rows, as under a config's `input`.
        catalogue: A catalogue file: the sizes on offer now, and the attributes of items never sold.
    """

    def __init__(
        self, run: Location, *, dataset: str | None = None, input: dict[str, Any] | None = None,
        catalogue: Location | None = None,
    ) -> None:  # fmt: skip
        super().__init__(run, "size-advice", dataset, input, catalogue)

    def recommend(self, rows: Rows) -> pd.DataFrame:
        """Advise on `rows`: a DataFrame, a path, a dict or a list of dicts.

        Returns the input's columns, then `recommended_size`, `probability`, `reason`, `size_probabilities` and `basis`.
        """
        source = _source(rows)
        answers = self._answerer.recommend(source)
        return answers.set_axis(source.index) if isinstance(source, pd.DataFrame) else answers


def articles(run: Location, *, dataset: str | None = None) -> pd.DataFrame:
    """One row per item of a fit run, worst first: its counts, an interval, a verdict and what to tell shoppers.

    Args:
        run: The run folder.
        dataset: Which data set's items, if the run has several.
    """
    companion = _Companion(run, "article-verdicts", dataset, None, None)
    table = companion._answerer.table()
    table.attrs |= {"description": companion.description, "synthetic": companion.synthetic}
    return table
