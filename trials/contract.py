"""What a task and a method offer the harness."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from trials.errors import ContractError
from trials.memo import Memo
from trials.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from trials.settings import MethodSpec, ReadSettings

Model = dict[str, np.ndarray]
"""Everything that is stored is named plain arrays, so opening it runs no code."""

Params = dict[str, Any]
Data = TypeVar("Data")

DEMO = "demo"


def as_model(arrays: Any) -> Model:
    """Check that what a method returned can be stored, and return it as plain arrays."""
    if not isinstance(arrays, dict) or not all(isinstance(name, str) for name in arrays):
        raise ContractError(f"a model is a dict from names to arrays, and this is a {type(arrays).__name__}")
    model = {name: np.asarray(value) for name, value in arrays.items()}
    if objects := [name for name, array in model.items() if array.dtype.hasobject]:
        raise ContractError(f"a model holds plain arrays only, so that it needs no pickle; {objects[0]!r} is not one")
    return model


class Handover(Model, Memo):
    """A parent stage's output. A worker keeps it between trials, with whatever they compute `once` from it."""

    def __init__(self, arrays: Model) -> None:
        """Make a copy that a trial may change. A copy of another `Handover` shares its memo."""
        super().__init__(arrays)
        self.__dict__ = getattr(arrays, "__dict__", {})

    def without(self, prefix: str) -> Model:
        """The arrays whose names do not start with `prefix`."""
        return {name: array for name, array in self.items() if not name.startswith(prefix)}


class Method(ABC, Generic[Data]):
    """One trial of one stage. Its search space and rungs are a block of YAML (`MethodSpec`).

    Args:
        data: The training and validation rows, never the test rows. Its arrays are read-only.
        params: One point of the search space.
        seed: The seed for anything random.
        parent: The `handover` of one of the best trials of the stage named by `after`; else empty.
        workers: Where a shardable method keeps its shards.
    """

    shardable: ClassVar[bool] = False
    """Takes the parameter `shards`, and trains through `workers`."""

    rankable: ClassVar[bool] = True
    """Its `score` is the task's metric."""

    partial_scores: ClassVar[bool] = False
    """Early rungs use a share of the rows, so only the last rung can win."""

    score_name: ClassVar[str | None] = None
    """What `score` measures, if it is not the task's metric."""

    step_name: ClassVar[str] = "steps"
    """What the rungs count, for the report's axes."""

    question: ClassVar[str | None] = None
    """What its predictions answer, where a task's methods differ in that."""

    def __init__(self, data: Data, params: Params, seed: int, parent: Model, workers: Workers) -> None:
        self.data = data
        self.params = params
        self.seed = seed
        self.parent = Handover(parent)
        self.workers = workers
        self.setup()

    def setup(self) -> None:
        """Prepare whatever all steps share."""

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether it is ours. A user's class may keep state, so it never predicts in threads."""
        return cls.__module__.startswith("trials.")

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        """Raise `ValueError` if the stage `spec` reaches past what the method can do."""

    @abstractmethod
    def train(self, steps: int) -> None:
        """Train until `steps` steps are done in all. The result must not depend on earlier stops."""

    @abstractmethod
    def score(self) -> float:
        """Return the validation score; higher is better. NaN marks the trial as diverged."""

    @abstractmethod
    def model(self) -> Model:
        """Return all that `predict` needs."""

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Any) -> Any:
        """Answer encoded `rows`, which carry no labels, from what `model()` returned."""

    def adjusted_params(self) -> Params:
        """Return the parameters that the data forced to another value, so that the run records what was used."""
        return {}

    def export(self) -> Model:
        """Return the model as it is stored."""
        return self.model()

    def handover(self) -> Model:
        """Return what a later stage gets as its `parent`."""
        return self.model()

    def verify(self) -> None:
        """Raise `ContractError` unless the model can be stored and used. A user's first trial calls this."""
        as_model(self.export())


@dataclass
class Dataset:
    """A parsed input."""

    name: str
    rows: Any
    fingerprint: str  # of all that was parsed
    yardstick: str  # scores on the same split of data sets that share this can be compared row by row
    summary: dict[str, Any]  # what was read and left out; printed, and kept in run.json
    notes: list[str] = field(default_factory=list)
    published_as: str | None = None  # the data set's name in the paper, if it is the paper's
    synthetic: bool = False
    split: str = "random"  # the kind of split that was asked for, or else the one that suits the data


@dataclass(frozen=True)
class Split:
    """Positions in a data set's rows."""

    kind: str
    seed: int
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    def for_refit(self) -> Split:
        """The split that trains on every row. The validation rows are then in-sample, and select nothing."""
        every = np.concatenate([self.train, self.valid, self.test])
        return Split(self.kind, self.seed, every, self.valid, self.test[:0])


@dataclass
class Prepared:
    """One split, encoded. A search trial gets `data` alone."""

    dataset: Dataset
    split: Split
    data: Any
    encoder: Model  # turns new rows into what `Method.predict` takes
    test: Any


@dataclass
class Evaluation:
    """One model on the test rows."""

    score: float
    metrics: dict[str, float]  # further columns of the leaderboard
    predictions: pd.DataFrame
    influence: np.ndarray  # each row's first-order share of the score's sampling error
    clusters: np.ndarray  # rows whose errors are related share a number
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass
class Analysis:
    """What a task says of a split, apart from any method."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    too_small: bool = False  # the test rows are too few to rank methods


class Task(ABC):
    """How one problem's data is read, split, encoded and scored.

    Args:
        settings: The config's `input` block, as an instance of `Settings`.
    """

    Settings: ClassVar[type[ReadSettings]]
    MethodBase: ClassVar[type[Any]]  # the base of this task's methods
    held_out_keys: ClassVar[tuple[str, ...]] = ()
    """Entries of a model that are fitted on validation rows, which a refit on all rows does not have."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def load(self, source: str | pd.DataFrame, split: str | None) -> Dataset:
        """Read `source`: `demo`, a published data set's name, a path or a DataFrame. `split` is the kind asked for."""

    @abstractmethod
    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        """Divide the rows without looking at labels, then refuse a split that cannot be scored."""

    def plan(self, dataset: Dataset, methods: dict[str, MethodSpec]) -> dict[str, MethodSpec]:
        """Return the stages to run on this data, given those that the config selects."""
        return methods

    def adapt(self, foreign: type) -> type[Method] | None:
        """Return a method that wraps a class from another library; None if the task cannot use it."""
        return None

    def warm(self, dataset: Dataset, split: Split, workers: Workers) -> None:
        """Do the part of `prepare` that is worth spreading over `workers`, before trials take them."""

    @abstractmethod
    def prepare(self, dataset: Dataset, split: Split) -> Prepared:
        """Encode the rows against what the training rows hold."""

    @abstractmethod
    def evaluate(self, prepared: Prepared, method: type[Method], model: Model) -> Evaluation:
        """Score a chosen model on the test rows."""

    def analysis(self, prepared: Prepared) -> Callable[[Any], Analysis] | None:
        """Return a function of `prepared.data`, for a worker to run. It is pickled with all that it holds."""
        return None

    def companions(self, dataset: Dataset, split: Split) -> dict[str, Callable[[], Model]]:
        """Return functions, for workers to run, that each train a model on all rows to be stored with the run."""
        return {}

    @abstractmethod
    def answer(self, encoder: Model, method: type[Method], model: Model, source: Path | pd.DataFrame) -> pd.DataFrame:
        """Return one row per row of `source`, with a `basis` column that says what the answer rests on."""

    def embeddings(self, encoder: Model, method: type[Method], model: Model) -> dict[str, pd.DataFrame]:
        """Return the vectors that a model learned, with their ids."""
        return {}

    def forgotten(self, known: Model, new: Model) -> dict[str, float]:
        """Return, for each kind of id, the share of those in the encoder `known` that the encoder `new` lacks."""
        return {}

    def upgrade(self, name: str, model: Model, encoder: Model) -> Model:
        """Return a model of run folder format 1 in today's form. `name` is its method's or companion's."""
        return model
