"""The order that a worker gets, and how it carries it out."""

import math
import time
import traceback
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from trials.contract import Method, Model, Params
from trials.workers import Workers


@dataclass(frozen=True)
class Order:
    method: type[Method]
    params: Params
    seed: int
    rungs: list[int]
    data: Any  # a handle in the object store
    parent: Any | None
    outputs: tuple[str, ...] = ()  # `export`, `handover`: what to send back after the last rung


@dataclass(frozen=True)
class Report:
    step: int
    valid: float | None  # None: diverged
    seconds: float
    outputs: dict[str, Model]


@dataclass(frozen=True)
class Outcome:
    """A report, or the error that came in its place."""

    report: Report | None
    error: str | None
    nodes: Set[str]


def describe_error() -> str:
    return traceback.format_exc(limit=-8)


def carry_out(order: Order, data: Any, parent: Model, workers: Workers) -> Iterator[Report]:
    """Train rung by rung. Time spent waiting between reports is not counted."""
    method = None
    for step in order.rungs:
        began = time.perf_counter()
        with np.errstate(all="ignore"):  # overflow is expected of a diverging trial, and shows in its score
            method = method or order.method(data, order.params, order.seed, parent, workers)
            method.train(step)
            valid = float(method.score())
            outputs = {name: _plain(getattr(method, name)()) for name in order.outputs if step == order.rungs[-1]}
        yield Report(step, valid if math.isfinite(valid) else None, time.perf_counter() - began, outputs)


def _plain(model: Model) -> Model:
    arrays = {name: np.asarray(value) for name, value in model.items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"a model holds plain arrays only, so that it needs no pickle; {objects[0]!r} is not one")
    return arrays
