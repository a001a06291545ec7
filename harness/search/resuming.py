"""What may change when a run is resumed, and what must then be searched again."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from harness.cli import say
from harness.config import Request, merge, resolve
from harness.search.trust import pickled_classes, require_trust
from harness.store.folder import RunFolder
from harness.store.journal import Journal
from harness.tasks import entry_of
from trials.errors import InputError

_FIXED = ("task", "first_seed", "sampler", "shards")
_DECIDING_A_TRIAL = ("class", "after", "rungs", "reduction", "space", "also")


def whole_request(folder: RunFolder, request: Request) -> Request:
    """The run's first request, with the new one's changes. Methods that have a result are kept."""
    record, first = folder.record, folder.record["request"]
    given = request if request.code_folder or request.file else replace(request, file=first["file"])
    flags = merge(first["flags"] | {"data": [dataset["source"] for dataset in record["datasets"]]}, request.flags)
    if not folder.is_own:
        built_in = entry_of(record["task"]).methods
        stored = resolve(given.file, flags)
        stages = [{"class": spec.class_} for spec in stored.stages.values()]
        stages += [stage for dataset in record["datasets"] for stage in dataset["stages"].values()]
        if stored.callbacks or any(s["class"] not in built_in for s in stages):
            require_trust(folder, request.trust_code)
        flags["engine"] = {"address": None} | request.flags.get("engine", {})  # or it would be sent this user's data
    if given.file is not first["file"]:  # a new config's keys count for more than the first command's flags
        flags = {key: value for key, value in flags.items() if key in request.flags or key not in _edited(given, first)}
    config = resolve(given.file, flags)
    if config.methods and len(board := folder.table("leaderboard")):
        asked = {name.casefold() for name in config.methods}
        done = [name for name in board["method"].unique() if name in config.stages and name.casefold() not in asked]
        flags["methods"] = [*config.methods, *done]
    objects = pickled_classes(folder, request.objects, request.trust_code) | request.objects
    return replace(given, flags=flags, code_folder=request.code_folder or first["code_folder"], objects=objects)


def _edited(given: Request, first: dict[str, Any]) -> set[str]:
    return {key for key in ("seeds", "trials", "methods") if given.file.get(key) != first["file"].get(key)}


def asks_for_more(folder: RunFolder, request: Request) -> bool:
    """Whether the request differs from the run's own in its file, seeds, trials or methods."""
    config, old = resolve(request.file, request.flags), folder.record["config"]
    known = {name.casefold() for dataset in folder.record["datasets"] for name in dataset["stages"]}
    more_methods = any(name.casefold() not in known for name in config.methods or ())
    same = (config.seeds, config.trials, request.file) == (
        old["seeds"],
        old["trials"],
        folder.record["request"]["file"],
    )
    return more_methods or not same


def grow(folder: RunFolder, planned: dict[str, Any]) -> None:
    """Bring the folder in line with `planned`, the new parts of its record. Only what changed is discarded."""
    old, new = folder.record["config"], planned["config"]
    _refuse_changes(folder, planned)
    folder.events()  # a corrupt journal is refused before anything changes
    folder.reopen()
    folder.save_record()
    seeds = range(old["first_seed"], old["first_seed"] + old["seeds"])
    with closing(Journal(folder.journal_path)) as journal:
        for before, after in zip(folder.record["datasets"], planned["datasets"], strict=True):
            for name in _outdated(before["stages"], after["stages"]):
                fate = "its code, its space or a stage before it has changed, so it is searched again"
                say(f"{before['name']}: {name}: {fate if name in after['stages'] else 'it is dropped'}.")
                journal.append("discard", dataset=before["name"], method=name)
                folder.discard(before["name"], name, seeds)
                for refit in filter(None, (before.get("refit"), before.get("previous_refit"))):
                    refit["methods"] = [method for method in refit["methods"] if method != name]
            before |= after
    folder.record |= {"request": planned["request"], "config": new}


def _refuse_changes(folder: RunFolder, planned: dict[str, Any]) -> None:
    old, new = folder.record["config"], planned["config"]
    changed = [f"{key} was {old[key]}, and is {new[key]}" for key in _FIXED if old[key] != new[key]]
    if new["seeds"] < old["seeds"]:
        changed.append(f"seeds was {old['seeds']}, and is {new['seeds']}; a run can only grow")
    before, after = folder.record["datasets"], planned["datasets"]
    changed += [
        f"split was {a['split']}, and is {b['split']}"
        for a, b in zip(before, after, strict=False)
        if a["split"] != b["split"]
    ]
    if changed:
        raise InputError(f"{folder.path} cannot be resumed: the config has changed ({', '.join(changed)}).")
    if [dataset["fingerprint"] for dataset in before] != [dataset["fingerprint"] for dataset in after]:
        raise InputError(f"{folder.path} cannot be resumed: the data has changed, or how it is read.")
    if [dataset["splits"].rpartition(" ")[0] for dataset in before] != [d["splits"].rpartition(" ")[0] for d in after]:
        raise InputError(f"{folder.path} cannot be resumed: how it is scored has changed.")


def _outdated(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """The stages whose trials no longer stand: dropped or changed ones, and those that build on them."""

    def identity(stage: dict[str, Any] | None) -> Any:
        return stage and ([stage[key] for key in _DECIDING_A_TRIAL], stage.get("code", {}).get("digest"))

    outdated: list[str] = []
    for name, stage in before.items():  # parents come first
        if identity(stage) != identity(after.get(name)) or stage["after"] in outdated:
            outdated.append(name)
    return outdated
