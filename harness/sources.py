"""Loading a run's data sets, and saying what was read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness.cli import say
from harness.config import Config
from harness.results.spelling import spell
from harness.stages import Stage, find_method
from trials.contract import Dataset, Split, Task
from trials.errors import InputError
from trials.reading.table import fingerprint
from trials.settings import MethodSpec


@dataclass(frozen=True)
class Source:
    given: str
    dataset: Dataset
    stages: list[Stage]
    splits: list[Split]  # one per seed

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        dataset = self.dataset
        return {
            "name": dataset.name,
            "source": lasting_source(self.given, dataset),
            "synthetic": dataset.synthetic,
            "published_as": dataset.published_as,
            "fingerprint": dataset.fingerprint,
            "splits": f"{dataset.yardstick} {fingerprint(split.test for split in self.splits)}",
            "summary": dataset.summary,
            "notes": dataset.notes,
            "stages": {stage.name: stage.spec.model_dump(by_alias=True) for stage in self.stages},
        }


def lasting_source(given: str, dataset: Dataset) -> str:
    """What finds the data again from any working folder."""
    return str(Path(given).resolve()) if not dataset.synthetic and Path(given).exists() else given


@contextmanager
def _reading_on_all_cores() -> Iterator[None]:
    """`tune` keeps the libraries to one thread each, but no trial runs yet."""
    before = pa.cpu_count()
    pa.set_cpu_count(os.cpu_count() or 1)
    try:
        yield
    finally:
        pa.set_cpu_count(before)


def load_sources(config: Config, task: Task, specs: dict[str, MethodSpec], code_folder: str | None) -> list[Source]:
    """Also makes every split, so that one that cannot be scored is refused before Ray starts."""
    sources: list[Source] = []
    for given in config.data:
        with _reading_on_all_cores():
            dataset = task.load(given, config.split)
        if any(source.dataset.name == dataset.name for source in sources):
            raise InputError(f"two data sets would both be called {dataset.name!r}; rename one.")
        say(describe(dataset))
        splits = [task.split(dataset, config.split, seed) for seed in config.seed_list]
        stages = [
            Stage(name, spec, find_method(name, spec.class_, task, code_folder))
            for name, spec in task.plan(dataset, specs).items()
        ]
        sources.append(Source(given, dataset, stages, splits))
    return sources


def describe(dataset: Dataset) -> str:
    kind = (
        " (synthetic)" if dataset.synthetic else f" (the paper's {dataset.published_as})" * bool(dataset.published_as)
    )
    lines = [f"  {key}: {spell(value)}" for key, value in dataset.summary.items()]
    return "\n".join([f"Read {dataset.name}{kind}", *lines, *(f"  Note: {note}" for note in dataset.notes)])
