"""What a task and a method offer the harness."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from trials.workers import Workers

if TYPE_CHECKING:
    import pandas as pd

    from trials.settings import MethodSpec, ReadSettings

Model = dict[str, np.ndarray]
"""Everything that is stored is named plain arrays, so nothing needs pickle."""

Params = dict[str, Any]
Data = TypeVar("Data")
Result = TypeVar("Result")

DEMO = "demo"


class Memo:
    """Lets the trials that one process runs share what does not depend on their parameters."""

    def once(self, compute: Callable[[Any], Result], variant: object = None) -> Result:
        """`compute(self)`, computed the first time only."""
        results = self.__dict__.setdefault("_results", {})
        name = compute.__module__, compute.__qualname__, variant
        if name not in results:
            results[name] = compute(self)
        return results[name]


class Handover(Model, Memo):
    """A parent stage's output. A worker keeps it between trials, with whatever they compute `once` from it."""

    def __init__(self, arrays: Model) -> None:
        """A copy that a trial may change, and that shares the memo of another `Handover`."""
        super().__init__(arrays)
        self.__dict__ = getattr(arrays, "__dict__", {})

    def without(self, prefix: str) -> Model:
        return {name: array for name, array in self.items() if not name.startswith(prefix)}


class Method(ABC, Generic[Data]):
    """One trial of one stage. Its search space and rungs are a block of YAML (`MethodSpec`).

    `data` holds the training and validation rows, never the test rows. `parent` is the `handover` of
    one of the best trials of the stage named by `after`. Arrays in both are read-only.
    """

    shardable: ClassVar[bool] = False
    """Takes the parameter `shards`, trains through `workers`, and averages the shards once a step."""

    light: ClassVar[bool] = False
    """Needs little set-up, so the driver may run its first trials while embedded Ray starts."""

    rankable: ClassVar[bool] = True
    """Its `score` is the task's metric."""

    partial_scores: ClassVar[bool] = False
    """Early rungs score a share of the validation rows, so only the last rung can win."""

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
        """A user's class may hang, crash or keep state, so it never runs in threads."""
        return cls.__module__.startswith("trials.")

    @classmethod
    def check(cls, spec: MethodSpec) -> None:
        """Raise `ValueError` if the space reaches past what the method can do."""

    @abstractmethod
    def train(self, steps: int) -> None:
        """Train until `steps` steps are done in all. The result must not depend on earlier stops."""

    @abstractmethod
    def score(self) -> float:
        """The validation score; higher is better. NaN marks the trial as diverged."""

    @abstractmethod
    def model(self) -> Model:
        """All that `predict` needs."""

    @classmethod
    @abstractmethod
    def predict(cls, model: Model, rows: Any) -> Any:
        """Answer encoded rows, which carry no labels."""

    def export(self) -> Model:
        """The model as it is stored."""
        return self.model()

    def handover(self) -> Model:
        """What a later stage gets as its `parent`."""
        return self.model()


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


@dataclass(frozen=True)
class Split:
    """Positions in a data set's rows."""

    kind: str
    seed: int
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray

    def for_refit(self) -> Split:
        """Train on every row. The validation rows are then in-sample, and select nothing."""
        every = np.concatenate([self.train, self.valid, self.test])
        return Split(self.kind, self.seed, every, self.valid, self.test[:0])


@dataclass
class Prepared:
    """One split, encoded. Only `data` leaves the driver."""

    dataset: Dataset
    split: Split
    data: Any
    encoder: Model  # turns new rows into what `Method.predict` takes
    test: Any


@dataclass
class Evaluation:
    """One model on the test rows."""

    score: float
    metrics: dict[str, float]
    predictions: pd.DataFrame
    influence: np.ndarray  # each row's first-order share of the score's sampling error
    clusters: np.ndarray  # rows that the bootstrap must draw together share a number
    tables: dict[str, pd.DataFrame]


@dataclass
class Analysis:
    """What a task says of a split, apart from any method."""

    tables: dict[str, pd.DataFrame]
    notes: list[str] = field(default_factory=list)
    too_small: bool = False  # the test rows are too few to rank methods


class Task(ABC):
    Settings: ClassVar[type[ReadSettings]]
    MethodBase: ClassVar[type[Any]]  # the base of this task's methods
    held_out_keys: ClassVar[tuple[str, ...]] = ()
    """Entries of a model that are fitted on validation rows, which a refit on all rows does not have."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    @abstractmethod
    def load(self, source: str, split: str) -> Dataset:
        """Read `demo`, a published data set's name, or a path."""

    @abstractmethod
    def split(self, dataset: Dataset, kind: str, seed: int) -> Split:
        """Divide the rows without looking at labels, then refuse a split that cannot be scored."""

    def plan(self, dataset: Dataset, methods: dict[str, MethodSpec]) -> dict[str, MethodSpec]:
        """Add the stages that depend on the data."""
        return methods

    def needs_warming(self, dataset: Dataset) -> bool:
        """Whether `prepare` is so slow that it should wait for `warm`."""
        return False

    def warm(self, dataset: Dataset, split: Split, workers: Workers) -> None:
        """Do the part of `prepare` that is worth spreading, before trials take the workers."""

    @abstractmethod
    def prepare(self, dataset: Dataset, split: Split) -> Prepared: ...

    @abstractmethod
    def evaluate(self, prepared: Prepared, method: type[Method], model: Model) -> Evaluation: ...

    @abstractmethod
    def analyse(self, prepared: Prepared) -> Analysis: ...

    def companions(self, dataset: Dataset, split: Split) -> dict[str, Model]:
        """Models, beside the methods', that are trained on all rows and stored with the run."""
        return {}

    @abstractmethod
    def answer(self, encoder: Model, method: type[Method], model: Model, source: Path | pd.DataFrame) -> pd.DataFrame:
        """One row per input row, with a `basis` column that says what the answer rests on."""
