"""Training chosen configurations again, without searching and without Ray."""

import json
import shutil
import time
from os import PathLike
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from harness.cli import say
from harness.config import Request, input_block, merge, resolve
from harness.search import work
from harness.search.sources import lasting_source, load_dataset
from harness.search.stages import make_task, match_name
from harness.search.trust import stored_method
from harness.store import files
from harness.store.folder import RunFolder, claim_run
from harness.tasks import entry_of
from trials.contract import Method, Model, Prepared, Task
from trials.errors import InputError
from trials.settings import MethodSpec
from trials.workers import LocalWorkers

_MOST_FORGOTTEN = 0.2  # of the customers, items or products that the run knows

Chain = list[tuple[str, type[Method], dict[str, Any]]]
"""A leaderboard row's stages, first one first: each one's name, class, and parameters with `steps`."""


def train_chain(chain: Chain, prepared: Prepared) -> Model:
    """The model that a chain describes. Shards run in this process, to the same numbers."""
    model: Model = {}
    for position, (name, method, params) in enumerate(chain, 1):
        output = "export" if position == len(chain) else "handover"
        recorded = ("steps", "rounds") if method.shardable else ("steps",)
        with threadpool_limits(1):
            (report,) = work.train(
                {key: value for key, value in params.items() if key not in recorded}, LocalWorkers(), method=method,
                data=prepared.data, seed=prepared.split.seed, rungs=[params["steps"]], parent=model, outputs=(output,),
            )  # fmt: skip
        if report.valid is None:
            raise InputError(f"{name} diverges on this data with the chosen parameters; search again.")
        model = report.outputs[output]
    return model


def _chain(folder: RunFolder, record: dict[str, Any], params: str, task: Task, trust_code: bool) -> Chain | None:
    """The chain of a row's `params`; None if an earlier release chose them, for a model that has since changed."""
    chain = []
    for name, own in json.loads(params).items():
        method = stored_method(folder, name, record["stages"][name], task, trust_code)
        if record.get("model_format") == 1 and method.is_built_in():
            stage = {key: value for key, value in record["stages"][name].items() if key != "code"}
            try:
                method.check(MethodSpec(**stage))
            except ValueError:
                return None
        chain.append((name, method, own))
    return chain


def retrain(
    run: str | PathLike[str], method: str, seed: int = 0, dataset: str | None = None, *, trust_code: bool = False
) -> float:
    """Train a leaderboard row again from its `params` and seed, and return its test score.

    Args:
        run: The run folder.
        method: The row's method.
        seed: The row's seed.
        dataset: The row's data set, if the run has several.
        trust_code: Allow the code that someone else's run names to run.
    """
    folder = RunFolder.open(Path(run))
    record, config = folder.dataset(dataset), folder.record["config"]
    task = make_task(config["task"], config["input"])
    rows = folder.table("leaderboard").query("dataset == @record['name'] and seed == @seed").set_index("method")
    params = rows.loc[match_name(method, list(rows.index), "method"), "params"]
    chain = _chain(folder, record, params, task, trust_code)
    data = task.load(record["source"], record["split"])
    if data.fingerprint != record["fingerprint"] or chain is None or record.get("model_format") == 1:
        raise InputError(
            f"{record['source']} no longer reads as it did in the run, so its score cannot be repeated. "
            "The file has changed, or this release reads or splits it differently."
        )
    prepared = task.prepare(data, task.split(data, record["split"], seed))
    return task.evaluate(prepared, chain[-1][1], train_chain(chain, prepared)).score


def refit(path: Path, request: Request, force: bool = False) -> None:
    """Store, beside the evaluated models, the first seed's choices trained on all rows.

    Args:
        force: Go on even if the data lacks much of what the run knows.
    """
    with claim_run(path) as folder:
        if not folder.finished:
            raise InputError(f"{path} is unfinished; --resume it before a refit.")
        config, records = folder.record["config"], folder.record["datasets"]
        given = _asked_anew(request, folder.record["request"]["file"], config["task"])
        if given.get("task", config["task"]) != config["task"]:
            raise InputError(f"{path} is a run of the {config['task']} task.")
        searched = config | {"split": records[0]["split"]}
        if fixed := [key for key in ("split", "seeds", "trials") if given.get(key, searched[key]) != searched[key]]:
            raise InputError(f"a refit does not search, so --{fixed[0]} cannot change; use --resume, or a new run.")
        sources = given.get("data") or [record.get("refit", record)["source"] for record in records]
        if len(sources) != len(records):
            raise InputError(f"the run has {len(records)} data sets, so --data must name as many, in the same order.")
        changes = merge(input_block(request.file), request.flags.get("input", {}))
        for record, source in zip(records, sources, strict=True):
            previous, methods = record.get("refit", {}), given.get("methods")
            # They share one encoder, so those refitted before are refitted again.
            methods = methods and [*previous.get("methods", []), *methods]
            settings = merge(previous.get("input", config["input"]), changes)
            _refit_dataset(folder, record, source, settings, methods, request, force)


def undo_refit(path: Path) -> None:
    """Swap the latest refit with what answered before it. Doing it again swaps them back."""
    with claim_run(path) as folder:
        for record in folder.record["datasets"]:
            latest, previous = record.pop("refit", None), record.pop("previous_refit", None)
            if not (latest or previous):
                raise InputError(f"{path} has no refit to undo.")
            record |= {key: entry for key, entry in (("refit", previous), ("previous_refit", latest)) if entry}
            now = f"the refit on {previous['data']}" if previous else "the evaluated models"
            say(f"{record['name']}: answers now come from {now}.")
        folder.save_record()


def _asked_anew(request: Request, first_file: dict[str, Any], task: str) -> dict[str, Any]:
    """The flags, and those of the config's keys that differ from the search's own config."""
    given = {key: value for key, value in request.file.items() if value != first_file.get(key)} | request.flags
    lists: dict[str, Any] = {key: given[key] for key in ("data", "methods") if key in given}
    return given | resolve(lists, {"task": task}).model_dump(include=set(lists))


def _chosen(
    folder: RunFolder, record: dict, methods: list[str] | None, task: Task, trust_code: bool
) -> dict[str, Chain]:
    """The first seed's chains of these methods, or of all."""
    board, seed = folder.table("leaderboard"), folder.record["config"]["first_seed"]
    rows = board[(board["dataset"] == record["name"]) & (board["seed"] == seed)].set_index("method")["params"]
    wanted = {match_name(method, list(rows.index), "method") for method in methods or rows.index}
    if (default := entry_of(folder.record["task"]).default_method) in rows.index:
        wanted.add(str(default))  # or `predict` would go on answering from the older data
    chains = {name: _chain(folder, record, params, task, trust_code) for name, params in rows.items() if name in wanted}
    if outdated := [name for name, chain in chains.items() if chain is None]:
        say(f"Not refitted, as an earlier release chose their parameters: {', '.join(outdated)}. Start a new run.")
    return {name: chain for name, chain in chains.items() if chain}


def _refuse_forgetting(folder: RunFolder, record: dict[str, Any], task: Task, new: Prepared) -> None:
    version = record["refit"]["folder"] if "refit" in record else folder.record["config"]["first_seed"]
    known = files.read_model(folder.model_path(record["name"], version, "encoder"))
    lost = {kind: share for kind, share in task.forgotten(known, new.encoder).items() if share > _MOST_FORGOTTEN}
    if lost:
        raise InputError(
            f"{new.dataset.name} lacks {' and '.join(f'{share:.0%} of the {kind}' for kind, share in lost.items())} "
            "that the run knows. A refit learns from its data alone, so it would forget them. Give the whole "
            "history, or add --force."
        )


def _refit_dataset(
    folder: RunFolder, record: dict[str, Any], source: str, settings: dict[str, Any], methods: list[str] | None,
    request: Request, force: bool,
) -> None:  # fmt: skip
    config, name = folder.record["config"], record["name"]
    task = make_task(config["task"], settings)
    chains = _chosen(folder, record, methods, task, request.trust_code)
    dataset = load_dataset(task, source, record["split"], request)
    split = task.split(dataset, record["split"], config["first_seed"])
    held_out, every_row = task.prepare(dataset, split), task.prepare(dataset, split.for_refit())
    if not force:
        _refuse_forgetting(folder, record, task, every_row)

    # A new folder, named in run.json only when it is whole, so that a failed refit loses nothing.
    version = f"refit-{time.time_ns()}"
    models, outdated = folder.model_path(name, version, "encoder").parent, record.pop("previous_refit", None)
    try:
        for method, chain in chains.items():
            model = train_chain(chain, every_row)
            if from_held_out := model.keys() & task.held_out_keys:
                calibrated = train_chain(chain, held_out)
                model |= {key: calibrated[key] for key in from_held_out}
            folder.write_model(name, version, method, model, sealed=not chain[-1][1].is_built_in())
            say(f"  refitted {method}")
        folder.write_model(name, version, "encoder", every_row.encoder)
        for companion, train in task.companions(dataset, split).items():
            folder.write_model(name, version, companion, train())
        if "refit" in record:
            record["previous_refit"] = record["refit"]
        record["refit"] = {
            "folder": version,
            "source": lasting_source(source, dataset),
            "data": dataset.name,
            "fingerprint": dataset.fingerprint,
            "input": settings,
            "methods": list(chains),
            "summary": dataset.summary,
        }
        folder.save_record()
    except BaseException:
        shutil.rmtree(models, ignore_errors=True)
        raise
    if outdated:
        shutil.rmtree(models.with_name(files.slug(outdated["folder"])), ignore_errors=True)
    print(f"{name}: refitted on all rows of {dataset.name}, in {models}. These models have no test score of their own.")
