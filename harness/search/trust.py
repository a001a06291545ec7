"""The classes and models of a stored run, opened so that someone else's run never runs code unasked."""

import hashlib
import pickle
from collections.abc import Container
from pkgutil import resolve_name
from typing import Any

from harness.search.own_code import OwnCode
from harness.search.stages import as_method, find_class
from harness.store import files
from harness.store.folder import RunFolder
from harness.store.seals import MODEL_SEAL, seal_of_model
from harness.tasks import entry_of
from trials.contract import Method, Model, Task
from trials.errors import InputError


def require_trust(folder: RunFolder, trust_code: bool, what: str = "code that is not built in") -> None:
    """Refuse to go on, unless the run is this user's own or they have said that they trust it."""
    if not (trust_code or folder.is_own):
        raise InputError(
            f"{folder.path} needs {what}, and was not made by this user on this machine (or was made by a release "
            "before 0.3.0). Using it would run that code. If you trust it, add --trust-code; in Python, "
            "trust_code=True. The run's built-in methods need no trust."
        )


def stored_method(folder: RunFolder, name: str, stage: dict[str, Any], task: Task, trust_code: bool) -> type[Method]:
    """The class of the stage `name`, whose entry in run.json is `stage`."""
    if built_in := entry_of(folder.record["task"]).methods.get(stage["class"]):
        return resolve_name(built_in)
    require_trust(folder, trust_code, f"the class {stage['class']} for {name}")
    code = stage.get("code", {})
    if code.get("pickle"):
        return _unpickled(folder, code["pickle"])
    given = find_class(name, stage["class"], code.get("folder") or folder.record["request"]["code_folder"])
    method = as_method(name, given, task)
    if not trust_code and OwnCode.of(given, method).digest != code["digest"]:
        raise InputError(
            f"the code of {name} ({stage['class']}) has changed since the run, so its model may no longer suit it. "
            f"Search it again with `harness.tune --out {folder.path} --resume`, or add --trust-code to use it as it is."
        )
    return method


def stored_model(
    folder: RunFolder, dataset: str, version: int | str, name: str, is_own_method: bool, trust_code: bool
) -> Model:
    """A stored model. That of a user's own method must bear this user's seal, unless they trust it."""
    path = folder.model_path(dataset, version, name)
    model = files.read_model(path)
    seal = str(model.pop(MODEL_SEAL, ""))
    if is_own_method and not trust_code and seal != seal_of_model(model):
        raise InputError(f"{path} has changed since the run, and may hold code. If you trust it, add --trust-code.")
    return model


def pickled_classes(folder: RunFolder, skip: Container[str], trust_code: bool) -> dict[str, Any]:
    """The run's classes that have no module, by the path that its config gives them, except those in `skip`."""
    stages = [stage for dataset in folder.record["datasets"] for stage in dataset["stages"].values()]
    own = [stage for stage in stages if stage.get("code", {}).get("pickle") and stage["class"] not in skip]
    if own:
        require_trust(folder, trust_code)
    return {stage["class"]: _unpickled(folder, stage["code"]["pickle"]) for stage in own}


def _unpickled(folder: RunFolder, digest: str) -> Any:
    path = folder.class_path(digest)
    with files.intact(path):
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != digest:
            raise ValueError("it is not the file that the run stored")
    return pickle.loads(content)
