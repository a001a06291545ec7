"""A run from start to finish: check everything, start Ray, search, and write the results."""

import platform
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.cli import RunError, say
from harness.config import Config, merge, resolve
from harness.engine.cluster import Cluster
from harness.results.folder import FORMAT, RunFolder, claim, is_vacant
from harness.results.journal import Journal
from harness.search.campaign import Campaign
from harness.search.experiment import Experiment
from harness.search.progress import Progress
from harness.search.publisher import Publisher
from harness.sources import Source, load_sources
from harness.stages import code_fingerprint, make_task, select_stages, user_modules
from harness.tasks import paper_of
from trials.contract import Task
from trials.errors import InputError

MOST_AUTO_SHARDS = 8  # the largest count whose accuracy was checked
ROWS_PER_AUTO_SHARD = 8_000_000  # with fewer, an averaging round costs as much as it saves
_PACKAGES = (
    "fit-title-harness",
    "ray",
    "optuna",
    "numpy",
    "numba",
    "pandas",
    "pyarrow",
    "lightgbm",
    "pylmnn",
    "sacrebleu",
)


@dataclass(frozen=True)
class Request:
    """What the user asked for, kept apart from the defaults so that `--resume` can ask for it again."""

    file: dict[str, Any]
    flags: dict[str, Any]
    code_folder: str | None


def start(request: Request, out: Path) -> RunFolder:
    def refuse_occupied() -> None:
        if not is_vacant(out):
            raise InputError(
                f"{out} already exists, and a run is never overwritten. Choose another --out, or add --resume."
            )

    config = resolve(request.file, request.flags)
    refuse_occupied()
    cluster = Cluster(config.engine.address, config.engine.cpus)
    task, sources = _load(config, request, cluster)
    with claim(out):
        refuse_occupied()
        record = {
            "format_version": FORMAT,
            "task": config.task,
            "finished": False,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "command": shlex.join(["python", "-m", "harness.tune", *sys.argv[1:]]),
            "request": vars(request),
            "config": config.model_dump(by_alias=True),
            "code": code_fingerprint([stage.method for stage in sources[0].stages]),
            "datasets": [source.record() for source in sources],
            "versions": _versions(),
        }
        return _execute(config, task, sources, RunFolder(out, record), cluster)


def resume(request: Request, out: Path) -> RunFolder:
    RunFolder.open(out)
    with claim(out):
        folder = RunFolder.open(out)
        record, first = folder.record, Request(**folder.record["request"])
        given = request if request.code_folder else first
        flags = merge(first.flags | {"data": [dataset["source"] for dataset in record["datasets"]]}, request.flags)
        config = resolve(given.file, flags)
        if changed := _differences(record["config"], config.model_dump(by_alias=True)):
            raise InputError(f"{out} cannot be resumed: the config has changed ({', '.join(changed[:5])}).")
        cluster = Cluster(config.engine.address, config.engine.cpus)
        task, sources = _load(config, given, cluster)
        if [s.dataset.fingerprint for s in sources] != [dataset["fingerprint"] for dataset in record["datasets"]]:
            raise InputError(f"{out} cannot be resumed: the data has changed.")
        if code_fingerprint([stage.method for stage in sources[0].stages]) != record["code"]:
            raise InputError(f"{out} cannot be resumed: a method's code has changed.")
        for source, dataset in zip(sources, record["datasets"], strict=True):
            source.dataset.name = dataset["name"]
        folder.events()
        return folder if folder.finished else _execute(config, task, sources, folder, cluster)


def _load(config: Config, request: Request, cluster: Cluster) -> tuple[Task, list[Source]]:
    from trials.compiled import load_compiler

    task = make_task(config.task, config.input)
    specs = select_stages(config, task, request.code_folder)
    if config.shards != "auto" and cluster.embedded:
        _check_room(config.shards, cluster.cpus)
    with ThreadPoolExecutor(1) as beside:  # imports need the GIL, and reading mostly does not
        beside.submit(cluster.preload)
        beside.submit(load_compiler)
        return task, load_sources(config, task, specs, request.code_folder)


def _differences(old: Any, new: Any, path: str = "") -> list[str]:
    if path in ("data", "engine"):  # data is compared by content
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        keys = dict.fromkeys([*old, *new])
        return [
            found for key in keys for found in _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
        ]
    return [] if old == new else [f"{path} was {old}, and is {new}"]


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # a checkout need not be installed
            versions[package] = metadata.version(package)
    return versions


def _check_room(shards: int, cpus: int) -> None:
    if shards > cpus:
        raise InputError(
            f"{shards} shards need {shards} CPUs at once, and there are {cpus}, so no trial could ever start. "
            "Lower --shards, declare more with --cpus or, on a cluster, wait until `ray status` shows every node."
        )


def auto_shards(rows: int, cpus: int) -> int:
    """Two trials side by side beat one on twice the shards, so half the CPUs are left for another."""
    return max(1, min(MOST_AUTO_SHARDS, rows // ROWS_PER_AUTO_SHARD, cpus // 2))


def _execute(config: Config, task: Task, sources: list[Source], folder: RunFolder, cluster: Cluster) -> RunFolder:
    try:
        with cluster:
            cpus, experiments = cluster.cpus, []
            say(f"Running on {cluster}, with {cpus} CPUs.")
            for source, record in zip(sources, folder.record["datasets"], strict=True):
                shards, rows = 1, len(source.splits[0].train)
                if any(stage.method.shardable for stage in source.stages):
                    wanted = auto_shards(rows, cpus) if config.shards == "auto" else config.shards
                    shards = record.setdefault("shards", wanted)
                    say(f"{source.dataset.name}: shards per factorization: {shards} (--shards {config.shards}).")
                _check_room(shards, cpus)
                experiments += [
                    Experiment(source.dataset, split, source.stages, shards, config.sampler) for split in source.splits
                ]
            folder.save_record()
            _search(config, task, experiments, folder, cluster)
        folder.finish()
    except BaseException as error:
        if (folder.path / "run.json").exists():
            with suppress(OSError):
                folder.write_views()
            error.add_note(
                f"To go on: {shlex.join(['python', '-m', 'harness.tune', '--out', str(folder.path), '--resume'])}"
            )
        raise
    return folder


def _search(config: Config, task: Task, experiments: list[Experiment], folder: RunFolder, cluster: Cluster) -> None:
    from harness.engine import tuning, workers
    from harness.engine.dispatcher import Dispatcher
    from harness.engine.head_start import head_start

    with (
        closing(Journal(folder.journal_path)) as journal,
        closing(Publisher(task, folder, journal)) as publisher,
        Progress(experiments, paper_of(config.task).digits) as progress,
    ):
        campaign = Campaign(config, task, experiments, journal, publisher, progress, workers.share)
        campaign.replay(folder.events())
        dispatcher = Dispatcher(campaign)
        unsharded = all(search.shards == 1 for search in experiments[0].searches.values())
        early = cluster.embedded and unsharded and not task.needs_warming(experiments[0].dataset)
        with head_start(dispatcher, cluster.cpus * early):
            cluster.start()
        for experiment in experiments:
            task.warm(experiment.dataset, experiment.split, workers.RayWorkers())
        methods = [search.stage.method for search in experiments[0].searches.values()]
        tuning.run_campaign(dispatcher, user_modules(methods))
        publisher.check(wait=True)
    if failures := campaign.failures():
        raise RunError("\n".join(failures))
