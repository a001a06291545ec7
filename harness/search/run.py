"""A run from start to finish: check everything, start Ray, search, and write the results."""

import platform
import shlex
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from harness.cli import RunError, say
from harness.config import Config, Request, resolve, without_secrets
from harness.engine.cluster import Cluster, cpu_count
from harness.search import resuming
from harness.search.campaign import Campaign
from harness.search.experiment import Experiment
from harness.search.progress import Progress
from harness.search.recorder import Recorder
from harness.search.sources import Source, load_sources
from harness.search.stages import make_task, release_fingerprint, select_stages
from harness.search.time_limit import TimeLimit
from harness.store import files
from harness.store.folder import RunFolder, claim, claim_run, is_vacant
from harness.store.migrations import FORMAT
from harness.tasks import entry_of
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
class Plan:
    """A request that has been checked, with its data read and split."""

    request: Request
    config: Config
    task: Task
    sources: list[Source]

    @classmethod
    def of(cls, request: Request) -> "Plan":
        config = resolve(request.file, request.flags)
        task = make_task(config.task, config.input)
        stages = select_stages(config, task, request)
        if config.shards != "auto" and config.engine.cpus:
            _check_room(config.shards, config.engine.cpus)
        return cls(request, config, task, load_sources(config, task, stages, request))

    def record(self) -> dict:
        """Its part of run.json."""
        return {
            "request": self.request.record(),
            "config": without_secrets(self.config.model_dump(by_alias=True)),
            "datasets": [source.record() for source in self.sources],
        }


def start(request: Request, out: Path, began: float, command: str) -> RunFolder:
    """Run a new search in `out`. `began` is when the user asked, by `time.monotonic`, and `command` how."""

    def refuse_occupied() -> None:
        if not is_vacant(out):
            raise InputError(
                f"{out} already exists, and a run is never overwritten. Choose another --out, or add --resume."
            )

    refuse_occupied()
    plan = Plan.of(request)
    with claim(out):
        refuse_occupied()
        record = {
            "format_version": FORMAT,
            "task": plan.config.task,
            "finished": False,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "command": command,
            "code": release_fingerprint(),
            "versions": _versions(),
        }
        return _execute(plan, RunFolder(out, record | plan.record()), began)


def resume(request: Request, out: Path, began: float) -> RunFolder:
    """Go on with the run in `out`, and grow it by whatever `request` adds."""
    with claim_run(out) as folder:
        request = resuming.whole_request(folder, request)
        if folder.record["code"] != release_fingerprint():
            if folder.finished and not resuming.asks_for_more(folder, request):
                return folder
            raise InputError(f"{out} cannot be resumed: another release began it, and the methods' code has changed.")
        plan = Plan.of(request)
        for source, dataset in zip(plan.sources, folder.record["datasets"], strict=False):
            source.dataset.name = dataset["name"]
        resuming.grow(folder, plan.record())
        return _execute(plan, folder, began)


def auto_shards(rows: int, cpus: int) -> int:
    """The shards that `--shards auto` takes. Half the CPUs are left, as two trials beat one on twice the shards."""
    return max(1, min(MOST_AUTO_SHARDS, rows // ROWS_PER_AUTO_SHARD, cpus // 2))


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
            "Lower --shards, or declare more with --cpus."
        )


def _execute(plan: Plan, folder: RunFolder, began: float) -> RunFolder:
    try:
        with Cluster(plan.config.engine.address, plan.config.engine.cpus) as cluster:
            _search(plan, folder, cluster, TimeLimit(plan.config.time_limit, began))
        folder.finish()
    except BaseException as error:
        if (folder.path / "run.json").exists():
            with suppress(OSError):
                folder.write_views()
            again = ["python", "-m", "harness.tune", "--out", str(folder.path), "--resume"]
            error.add_note(f"To go on: {shlex.join([*again, '--refit'] if plan.request.refit else again)}")
        raise
    return folder


def _experiments(plan: Plan, folder: RunFolder, cluster: Cluster) -> list[Experiment]:
    """One per data set and seed. A data set's number of shards is chosen once, and kept in its record."""
    config, cpus, experiments = plan.config, cpu_count(), []
    for source, record in zip(plan.sources, folder.record["datasets"], strict=True):
        shards = 1
        if any(stage.method.shardable for stage in source.stages):
            wanted = auto_shards(len(source.splits[0].train), cpus) if config.shards == "auto" else config.shards
            shards = record.setdefault("shards", wanted)
            say(f"{source.dataset.name}: shards per factorization: {shards} (--shards {config.shards}).")
        if cluster.embedded:
            _check_room(shards, cpus)
        experiments += [
            Experiment(source.dataset, split, source.stages, shards, config.sampler) for split in source.splits
        ]
    return experiments


def _save_beginning(plan: Plan, folder: RunFolder) -> None:
    for source, record in zip(plan.sources, folder.record["datasets"], strict=True):
        for stage in source.stages:
            if stage.own_code and not stage.own_code.importable:
                with files.replacing(folder.class_path(record["stages"][stage.name]["code"]["pickle"])) as file:
                    file.write(stage.own_code.pickled)
    folder.seal()
    folder.save_record()


def _search(plan: Plan, folder: RunFolder, cluster: Cluster, limit: TimeLimit) -> None:
    from harness.engine import tuning, workers
    from harness.engine.capacity import Capacity
    from harness.engine.trackers import make_trackers

    config, task = plan.config, plan.task
    trackers = make_trackers(config.callbacks)
    say(f"Running on {cluster}, with {cpu_count()} CPUs.")
    experiments = _experiments(plan, folder, cluster)
    _save_beginning(plan, folder)
    events = folder.events()
    searches = [search for experiment in experiments for search in experiment.searches.values()]
    with (
        closing(Recorder(task, folder, max((event.get("time", 0) for event in events), default=0))) as recorder,
        Progress(searches, entry_of(config.task).paper.digits) as progress,
        closing(Capacity(config.engine, not cluster.embedded, progress.say)) as capacity,
    ):
        campaign = Campaign(config, task, experiments, recorder, progress, limit, workers.share)
        campaign.replay(events)
        for experiment in experiments:
            if not experiment.finished:
                capacity.wait_for(1, campaign.demand)
                task.warm(experiment.dataset, experiment.split, workers.RayWorkers())
        tuning.run_campaign(campaign, capacity, trackers, folder.path / "trackers")
        recorder.check(wait=True)
    if failures := campaign.failures():
        raise RunError("\n".join(failures))
