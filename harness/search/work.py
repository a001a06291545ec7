"""What a worker does: train a method rung by rung, or run a task's analysis."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness.search.own_code import OwnCode
from trials.contract import Model, Params, as_model
from trials.workers import Workers

_SECONDS_WORTH_SENDING = 0.5  # a model that trains faster than this is cheaper to train again than to send


@dataclass
class Report:
    """What a worker says after a rung, or in its place."""

    step: int = 0
    valid: float | None = None  # None: the trial diverged, or failed
    seconds: float = 0
    outputs: dict[str, Any] = field(default_factory=dict)
    adjusted: Params = field(default_factory=dict)  # see `Method.adjusted_params`
    error: str | None = None
    breaks_contract: bool = False  # the error is the method's, whatever its parameters
    log: str = ""  # what it printed
    nodes: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Work:
    """A function for a worker to call with a trial's parameters and its `Workers`.

    Attributes:
        run: Yields a report per rung.
        shared: Its further arguments, as handles in the object store.
        timeout: Seconds that it may take over one report.
        needs_room: It takes much memory and comes late, so the worker first frees what its trials have kept.
    """

    run: Callable[..., Iterator[Report]] = field(repr=False)
    shared: dict[str, Any] = field(repr=False)
    timeout: float
    needs_room: bool = False

    def __deepcopy__(self, memo: object) -> "Work":
        """Tune copies a config before sending it, and a copied handle would never be freed."""
        return self


def train(
    params: Params, workers: Workers, *, method: Any, data: Any, seed: int, rungs: list[int],
    parent: Model | None = None, outputs: tuple[str, ...] = (), export_above: float = math.inf, verify: bool = False,
) -> Iterator[Report]:  # fmt: skip
    """Train a method, and report at each rung. Time spent waiting between reports is not counted.

    Args:
        method: A `Method` class, or `OwnCode` that holds one.
        outputs: Which of `export` and `handover` to send with the last report.
        export_above: The score to beat. A slow trial that beats it sends its export, to spare a retraining.
        verify: Check the method's contract at the first rung.
    """
    trial, spent = None, 0.0
    for step in rungs:
        began = time.perf_counter()
        with np.errstate(all="ignore"):  # overflow is expected of a diverging trial, and shows in its score
            if trial is None:
                kind = method.load() if isinstance(method, OwnCode) else method
                trial = kind(data, params, seed, parent or {}, workers)
            trial.train(step)
            valid = float(trial.score())
            if not math.isfinite(valid):
                yield Report(step, None, time.perf_counter() - began)
                return
            if verify and step == rungs[0]:
                trial.verify()
            wanted = outputs if step == rungs[-1] else ()
            may_win = step == rungs[-1] or not trial.partial_scores
            if may_win and valid > export_above and spent + time.perf_counter() - began > _SECONDS_WORTH_SENDING:
                wanted, export_above = ("export",), valid
            models = {name: as_model(getattr(trial, name)()) for name in wanted}
        seconds = time.perf_counter() - began
        spent += seconds
        yield Report(step, valid, seconds, models, trial.adjusted_params())


def call(params: Params, workers: Workers, *, function: Callable[..., Any], **data: Any) -> Iterator[Report]:
    """Run one of a task's functions, and report its result."""
    began = time.perf_counter()
    result = function(*data.values())
    yield Report(seconds=time.perf_counter() - began, outputs={"result": result})
