"""Loading a run's data sets, and saying what was read."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.cli import say
from harness.config import FRAME, Config, Request
from harness.search.stages import Stage
from trials.contract import Dataset, Split, Task
from trials.errors import InputError
from trials.presenting.spelling import spell
from trials.reading.table import fingerprint


@dataclass(frozen=True)
class Source:
    """A data set, with the stages to search on it and a split for each seed."""

    given: str
    dataset: Dataset
    stages: list[Stage]
    splits: list[Split]

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        dataset = self.dataset
        held_out = fingerprint(rows for split in self.splits for rows in (split.valid, split.test))
        return {
            "name": dataset.name,
            "source": lasting_source(self.given, dataset),
            "synthetic": dataset.synthetic,
            "published_as": dataset.published_as,
            "fingerprint": dataset.fingerprint,
            "split": dataset.split,
            "splits": f"{dataset.yardstick} {held_out}",
            "summary": dataset.summary,
            "notes": dataset.notes,
            "stages": {stage.name: stage.record() for stage in self.stages},
        }


def lasting_source(given: str, dataset: Dataset) -> str:
    """What finds the data again from any working folder."""
    return str(Path(given).resolve()) if not dataset.synthetic and Path(given).exists() else given


def load_dataset(task: Task, given: str, split: str | None, request: Request) -> Dataset:
    """Read one entry of `data`, and print what it holds."""
    if given == FRAME and FRAME not in request.objects:
        raise InputError("this run's data was a DataFrame; pass it again, or name a file with --data.")
    dataset = task.load(request.objects[FRAME] if given == FRAME else given, split)
    say(_describe(dataset))
    return dataset


def load_sources(config: Config, task: Task, stages: dict[str, Stage], request: Request) -> list[Source]:
    """Read every data set and make every split, so that one that cannot be scored is refused before Ray starts."""
    sources: list[Source] = []
    by_class = {stage.spec.class_: stage for stage in stages.values()}
    for given in config.data:
        dataset = load_dataset(task, given, config.split, request)
        if any(source.dataset.name == dataset.name for source in sources):
            raise InputError(f"two data sets would both be called {dataset.name!r}; rename one.")
        splits = [task.split(dataset, dataset.split, seed) for seed in config.seed_list]
        planned = task.plan(dataset, {name: stage.spec for name, stage in stages.items()})
        own = [replace(by_class[spec.class_], name=name, spec=spec) for name, spec in planned.items()]
        sources.append(Source(given, dataset, own, splits))
    return sources


def _describe(dataset: Dataset) -> str:
    kind = f" (the paper's {dataset.published_as})" if dataset.published_as else ""
    title = f"Read {dataset.name}{' (synthetic)' if dataset.synthetic else kind}"
    lines = [f"  {key}: {spell(value)}" for key, value in dataset.summary.items()]
    return "\n".join([title, *lines, *(f"  Note: {note}" for note in dataset.notes)])
