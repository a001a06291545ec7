"""Searching from Python. `python -m harness.tune` is a thin caller of `tune`."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from harness.api.answers import Location
from harness.api.runs import Run
from harness.config import FRAME, Request, find_config, merge, read_yaml, resolve
from harness.search.sources import load_dataset
from harness.search.stages import make_task, match_name, select_stages
from trials.contract import Method, Params
from trials.errors import InputError
from trials.workers import LocalWorkers

Data: TypeAlias = pd.DataFrame | Location | Sequence[Location] | None


def tune(
    data: Data = None, *, task: str | None = None, methods: Sequence[str | type] | None = None,
    config: Location | dict[str, Any] | None = None, out: Location | None = None, seeds: int | None = None,
    trials: int | None = None, time_limit: float | None = None, split: str | None = None,
    shards: int | str | None = None, returns: Location | None = None, catalogue: Location | None = None,
    address: str | None = None, cpus: int | None = None, resume: bool = False, refit: bool = False,
    force: bool = False, trust_code: bool = False, command: str | None = None,
) -> Run:  # fmt: skip
    """Search a task's methods, score the best on the test split, write the report, and return the run.

    Example:
        >>> run = tune(orders, task="fit", methods=["boosted", MyMethod], out="runs/a", trials=8)
        >>> run.leaderboard

    Args:
        data: A DataFrame, a path, a published data set's name, or several paths. By default, a synthetic shop.
        task: `fit` or `title`.
        methods: Stages by name, and classes. A class's stage has its name, under which `config` can give it a space.
        config: A YAML file, `table2`, or a dict of the same keys. Under `stages`, `class` may be a class.
        out: The run folder. By default, runs/TASK-DATE-TIME.
        seeds: Repeats of the whole experiment, each on its own split.
        trials: The budget of every search.
        time_limit: Seconds that the searches share.
        split: How rows are held out.
        shards: Actors per factorization, or `auto`.
        returns: A file of returns, to join to the order lines.
        catalogue: A file of the sizes on offer, and the items' attributes.
        address: A Ray cluster's `HOST:PORT`, `auto` or `local`. A Ray that is already running is always used.
        cpus: Logical CPUs of embedded Ray, or the most to use of a cluster.
        resume: Go on with the run in `out`, and add the seeds, trials or methods that it lacks.
        refit: Train the chosen models again on all rows. If `out` is a finished run, nothing is searched.
        force: Refit even on data that lacks much of what the run knows.
        trust_code: Allow the code that someone else's run names to run.
        command: What the report shows as the way to repeat the run.
    """
    began = time.monotonic()
    from harness import refit as refitting
    from harness.reporting.output import build_page
    from harness.search import run

    files = {name: str(Path(path).resolve()) for name, path in (("returns", returns), ("catalogue", catalogue)) if path}
    flags: dict[str, Any] = {
        "task": task,
        "seeds": seeds,
        "trials": trials,
        "time_limit": time_limit,
        "split": split,
        "shards": shards,
    }
    flags |= {"input": files or None, "engine": _given({"address": address, "cpus": cpus})}
    request = _request(data, methods, config, _given(flags), trust_code=trust_code, refit=refit)
    if resume and out is None:
        raise InputError("--resume needs --out, the run folder to go on with.")
    folder = Path(out) if out else _new_folder(task or request.file.get("task"))
    if resume:
        build_page([run.resume(request, folder, began)])
    elif not (refit and (folder / "run.json").exists()):
        keywords = ", ".join(f"{key}={value!r}" for key, value in request.flags.items() if value)
        build_page([run.start(request, folder, began, command or f"harness.api.tune({keywords})")])
    if refit:
        refitting.refit(folder, request, force)
    return Run(folder)


def run_trial(
    method: str | type, params: Params | None = None, data: Data = None, *, task: str | None = None,
    config: Location | dict[str, Any] | None = None, steps: int | None = None, split: str | None = None, seed: int = 0,
) -> Method:  # fmt: skip
    """Run one trial in this process, with no Ray, so that a debugger can follow it. Returns the trained method.

    Args:
        method: A stage's name, or a class.
        params: Its parameters. Those that are left out, and those of earlier stages, are the middle of their range.
        data: As for `tune`, and so are `task`, `config` and `split`.
        steps: How far to train. By default, to the last rung.
        seed: Of the split and of the method.
    """
    request = _request(data, [method], config, _given({"task": task, "split": split}))
    resolved = resolve(request.file, request.flags)
    chosen_task = make_task(resolved.task, resolved.input)
    stages = select_stages(resolved, chosen_task, request)
    dataset = load_dataset(chosen_task, resolved.data[0], resolved.split, request)
    prepared = chosen_task.prepare(dataset, chosen_task.split(dataset, dataset.split, seed))

    def trained(name: str, changes: Params, steps: int | None) -> Method:
        spec, kind = stages[name].spec, stages[name].method
        parent = trained(spec.after, {}, None).handover() if spec.after else {}
        whole = spec.middle() | ({"shards": 1} if kind.shardable else {}) | changes
        trial = kind(prepared.data, whole, seed, parent, LocalWorkers())
        trial.train(steps or spec.rungs[-1])
        trial.verify()
        return trial

    return trained(match_name(request.flags["methods"][0], list(stages), "method"), params or {}, steps)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _new_folder(task: object) -> Path:
    while (path := Path("runs", f"{task}-{time.strftime('%Y%m%d-%H%M%S')}")).exists():
        time.sleep(0.2)
    return path


def _request(
    data: Data, methods: Sequence[str | type] | None, config: Location | dict[str, Any] | None, flags: dict[str, Any],
    **options: bool,
) -> Request:  # fmt: skip
    """The request, with each DataFrame and class replaced by a name that run.json can hold."""
    objects: dict[str, Any] = {}

    def named(given: Any) -> Any:
        if not isinstance(given, type):
            return given
        objects[path := f"{given.__module__}:{given.__qualname__}"] = given
        return path

    path = None if config is None or isinstance(config, dict) else find_config(str(config))
    file = read_yaml(path) if path else dict(config) if isinstance(config, dict) else {}
    stages = file.get("stages") if isinstance(file.get("stages"), dict) else {}
    for name, stage in (stages or {}).items():
        if isinstance(stage, dict) and "class" in stage:
            file = merge(file, {"stages": {name: {"class": named(stage["class"])}}})
    if methods is not None:
        listed = [methods] if isinstance(methods, str | type) else methods
        if others := [method for method in listed if not isinstance(method, str | type)]:
            raise InputError(f"methods are names or classes, and {others[0]!r} is neither; pass its class.")
        flags["methods"] = [method if isinstance(method, str) else method.__name__ for method in listed]
        if classes := {method.__name__: {"class": named(method)} for method in listed if isinstance(method, type)}:
            flags["stages"] = classes
    if isinstance(data, pd.DataFrame):
        flags["data"], objects[FRAME] = [FRAME], data
    elif data is not None:
        flags["data"] = list(map(str, [data] if isinstance(data, str | PathLike) else data))
    return Request(file, flags, str(path.resolve().parent) if path else None, objects, **options)
