"""Training chosen configurations again, without searching and without Ray."""

import json
import shutil
import time
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from harness.cli import say
from harness.config import input_block, merge, resolve
from harness.results import storage
from harness.results.folder import RunFolder, claim
from harness.search.work import Order, carry_out
from harness.sources import describe, lasting_source
from harness.stages import find_method, make_task, match_name
from trials.contract import Model, Prepared, Task
from trials.errors import InputError
from trials.workers import LocalWorkers

if TYPE_CHECKING:
    from harness.run import Request


def train_chain(task: Task, prepared: Prepared, params: str, stages: dict[str, Any], code_folder: str | None) -> Model:
    """The model that a leaderboard row's `params` describe. Shards run in this process, to the same numbers."""
    chain = json.loads(params)
    model: Model = {}
    for position, (name, own) in enumerate(chain.items(), 1):
        method = find_method(name, stages[name]["class"], task, code_folder)
        output = "export" if position == len(chain) else "handover"
        recorded = ("steps", "rounds") if method.shardable else ("steps",)
        searched = {key: value for key, value in own.items() if key not in recorded}
        order = Order(method, searched, prepared.split.seed, [own["steps"]], None, None, (output,))
        with threadpool_limits(1):
            report = next(carry_out(order, prepared.data, model, LocalWorkers()))
        if report.valid is None:
            raise InputError(f"{name} diverges on this data with the chosen parameters; search again.")
        model = report.outputs[output]
    return model


def retrain(run: str | PathLike[str], method: str, seed: int = 0, dataset: str | None = None) -> float:
    """Train a leaderboard row again from its `params` and seed, and return its test score."""
    folder = RunFolder.open(Path(run))
    record, config = folder.dataset(dataset), folder.record["config"]
    task, code_folder = make_task(config["task"], config["input"]), folder.record["request"]["code_folder"]
    rows = folder.table("leaderboard").query("dataset == @record['name'] and seed == @seed").set_index("method")
    method = match_name(method, list(rows.index), "method")
    data = task.load(record["source"], config["split"])
    if data.fingerprint != record["fingerprint"]:
        raise InputError(
            f"{record['source']} no longer reads as it did in the run, so its score cannot be repeated. "
            "The file has changed, or this release reads more of its values."
        )
    prepared = task.prepare(data, task.split(data, config["split"], seed))
    model = train_chain(task, prepared, rows.loc[method, "params"], record["stages"], code_folder)
    return task.evaluate(
        prepared, find_method(method, record["stages"][method]["class"], task, code_folder), model
    ).score


def refit(path: Path, request: "Request") -> None:
    """Store, beside the evaluated models, the first seed's choices trained on all rows."""
    RunFolder.open(path)
    with claim(path):
        folder = RunFolder.open(path)
        if not folder.finished:
            raise InputError(f"{path} is unfinished; --resume it before a refit.")
        config, records = folder.record["config"], folder.record["datasets"]
        given = _asked_anew(request, folder.record["request"]["file"], config["task"])
        if given.get("task", config["task"]) != config["task"]:
            raise InputError(f"{path} is a run of the {config['task']} task.")
        if fixed := [key for key in ("split", "seeds", "trials") if given.get(key, config[key]) != config[key]]:
            raise InputError(f"a refit does not search, so --{fixed[0]} cannot change; start a new run.")
        sources = given.get("data") or [record.get("refit", record)["source"] for record in records]
        if len(sources) != len(records):
            raise InputError(f"the run has {len(records)} data sets, so --data must name as many, in the same order.")
        changes = input_block(request.file)
        for record, source in zip(records, sources, strict=True):
            previous, methods = record.get("refit", {}), given.get("methods")
            # They share one encoder, so those refitted before are refitted again.
            methods = methods and [*previous.get("methods", []), *methods]
            _refit_dataset(folder, record, source, merge(previous.get("input", config["input"]), changes), methods)


def _asked_anew(request: "Request", first_file: dict[str, Any], task: str) -> dict[str, Any]:
    """The flags, and those of the config's keys that differ from the search's own config."""
    given = {key: value for key, value in request.file.items() if value != first_file.get(key)} | request.flags
    lists: dict[str, Any] = {key: given[key] for key in ("data", "methods") if key in given}
    return given | resolve(lists, {"task": task}).model_dump(include=set(lists))


def _refit_dataset(
    folder: RunFolder, record: dict[str, Any], source: str, settings: dict[str, Any], methods: list[str] | None
) -> None:
    config, name = folder.record["config"], record["name"]
    task, seed = make_task(config["task"], settings), config["first_seed"]
    board = folder.table("leaderboard")
    chosen = board[(board["dataset"] == name) & (board["seed"] == seed)].set_index("method")["params"]
    wanted = {match_name(method, list(chosen.index), "method") for method in methods or chosen.index}
    chosen = chosen[chosen.index.isin(wanted)]
    dataset = task.load(source, config["split"])
    say(describe(dataset))
    split = task.split(dataset, config["split"], seed)
    held_out, every_row = task.prepare(dataset, split), task.prepare(dataset, split.for_refit())

    # A new folder, named in run.json only when it is whole, so that a failed refit loses nothing.
    version, code_folder = f"refit-{time.time_ns()}", folder.record["request"]["code_folder"]
    models = folder.model_path(name, version, "encoder").parent
    try:
        for method, params in chosen.items():
            model = train_chain(task, every_row, params, record["stages"], code_folder)
            if from_held_out := model.keys() & task.held_out_keys:
                calibrated = train_chain(task, held_out, params, record["stages"], code_folder)
                model |= {key: calibrated[key] for key in from_held_out}
            storage.write_model(folder.model_path(name, version, method), model)
            say(f"  refitted {method}")
        for companion, model in (task.companions(dataset, split) | {"encoder": every_row.encoder}).items():
            storage.write_model(folder.model_path(name, version, companion), model)
        previous = record.get("refit")
        record["refit"] = {
            "folder": version,
            "source": lasting_source(source, dataset),
            "data": dataset.name,
            "fingerprint": dataset.fingerprint,
            "input": settings,
            "methods": list(chosen.index),
            "summary": dataset.summary,
        }
        folder.save_record()
    except BaseException:
        shutil.rmtree(models, ignore_errors=True)
        raise
    if previous:
        shutil.rmtree(models.with_name(storage.slug(previous["folder"])), ignore_errors=True)
    print(f"{name}: refitted on all rows of {dataset.name}, in {models}. These models have no test score of their own.")
