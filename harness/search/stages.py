"""From stage names to classes, and from the methods asked for to the stages that they need."""

import hashlib
import inspect
import traceback
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import trials
from harness.config import Config, Request, parse
from harness.search.own_code import OwnCode, import_class
from harness.tasks import entry_of
from trials.contract import Method, Task
from trials.errors import InputError
from trials.settings import MethodSpec


@dataclass(frozen=True)
class Stage:
    """One link of a method: a class, and the space that is searched for it."""

    name: str
    spec: MethodSpec
    method: type[Method]
    own_code: OwnCode | None = None  # None for a built-in method

    def record(self) -> dict[str, Any]:
        """Its entry in run.json."""
        record = self.spec.model_dump(by_alias=True)
        record |= {"score_name": self.method.score_name, "step_name": self.method.step_name}
        if code := self.own_code:
            pickled = None if code.importable else hashlib.sha256(code.pickled).hexdigest()
            record["code"] = {"digest": code.digest, "folder": code.folder, "pickle": pickled}
        return record


def make_task(name: str, input_settings: dict[str, object]) -> Task:
    """The task of that name, with the config's `input` block."""
    task = resolve_name(entry_of(name).task)
    return task(parse(task.Settings, input_settings, "input"))


def find_class(stage: str, path: str, folder: str | None) -> Any:
    """Import a user's class, or say why it cannot be."""
    try:
        return import_class(path, folder)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if isinstance(error, SyntaxError) or frame.name == "<module>":
            place = "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
            raise InputError(f"stage {stage}: importing {path} raised {type(error).__name__}: {error}{place}") from None
        raise InputError(
            f"stage {stage}: {path} cannot be imported ({error}). Put its module beside the config, "
            "in the working folder or on PYTHONPATH."
        ) from None


def as_method(stage: str, given: Any, task: Task) -> type[Method]:
    """A user's class if it is a method of the task, else the task's wrapper around it."""
    is_class = isinstance(given, type)
    method = given if is_class and issubclass(given, task.MethodBase) else is_class and task.adapt(given)
    if not method:
        raise InputError(
            f"stage {stage}: {getattr(given, '__name__', given)} is not a subclass of {task.MethodBase.__name__}, "
            "nor an estimator that this task can use."
        )
    if inspect.isabstract(method):
        raise InputError(f"stage {stage}: {given.__name__} must define train, model and predict.")
    return method


def match_name(given: str, known: list[str], kind: str) -> str:
    """The known name that is `given` in any letter case."""
    for name in known:
        if name.casefold() == given.casefold():
            return name
    raise InputError(f"unknown {kind} {given!r}; choose from {', '.join(known)}.")


def select_stages(config: Config, task: Task, request: Request) -> dict[str, Stage]:
    """The stages to run, parents first. Those that were not asked for are marked as not ranked."""
    specs = config.stages
    asked = [match_name(name, list(specs), "method") for name in config.methods or []]
    ranked = [name for name, spec in specs.items() if spec.always or (name in asked if asked else spec.ranked)]
    selected: dict[str, Stage] = {}

    def add(name: str, below: tuple[str, ...]) -> None:
        if name in below:
            raise InputError(f"stage {name} comes after itself: {' after '.join((*below, name))}.")
        if name in selected:
            return
        spec = specs[name]
        after = spec.after and match_name(spec.after, list(specs), f"stage in stages.{name}.after:")
        if after:
            add(after, (*below, name))
        changes = {"ranked": name in ranked, "trials": config.trials or spec.trials, "after": after}
        selected[name] = _make_stage(name, spec.model_copy(update=changes), config.task, task, request)

    for name in ranked:
        add(name, ())
    return selected


def _make_stage(name: str, spec: MethodSpec, task_name: str, task: Task, request: Request) -> Stage:
    if built_in := entry_of(task_name).methods.get(spec.class_):
        stage = Stage(name, spec, resolve_name(built_in))
    else:
        given = request.objects.get(spec.class_) or find_class(name, spec.class_, request.code_folder)
        method = as_method(name, given, task)
        stage = Stage(name, spec, method, OwnCode.of(given, method))
    try:
        stage.method.check(spec)
    except ValueError as error:
        raise InputError(f"config: stages.{name}: {error}.") from None
    if spec.ranked and not stage.method.rankable:
        raise InputError(f"{name} only feeds other methods: its score is not the task's, so it cannot be ranked.")
    return stage


def release_fingerprint() -> str:
    """Changes when the built-in methods' code does."""
    files = sorted(Path(trials.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
