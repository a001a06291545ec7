"""From stage names to classes, and from the methods asked for to the stages that they need."""

import hashlib
import inspect
import sys
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

import trials
from harness.config import Config, parse
from harness.tasks import task_class
from trials.contract import Method, Task
from trials.errors import InputError
from trials.settings import MethodSpec


@dataclass(frozen=True)
class Stage:
    name: str
    spec: MethodSpec
    method: type[Method]

    @property
    def light(self) -> bool:
        return self.method.light and self.method.is_built_in()


def make_task(name: str, input_settings: dict[str, object]) -> Task:
    task = task_class(name)
    return task(parse(task.Settings, input_settings, "input"))


def find_method(name: str, class_path: str, task: Task, code_folder: str | None) -> type[Method]:
    """`code_folder` is where the user's config was; their modules may lie beside it."""
    if code_folder and code_folder not in sys.path:
        sys.path.append(code_folder)
    try:
        method = resolve_name(class_path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"stage {name}: {class_path} cannot be imported ({error}). Put its module beside the config, "
            "in the working folder or on PYTHONPATH."
        ) from None
    if not (isinstance(method, type) and issubclass(method, task.MethodBase)):
        raise InputError(f"stage {name}: {class_path} is not a subclass of {task.MethodBase.__name__}.")
    if inspect.isabstract(method):
        raise InputError(f"stage {name}: {class_path} must define train, model and predict.")
    return method


def match_name(given: str, known: list[str], kind: str) -> str:
    for name in known:
        if name.casefold() == given.casefold():
            return name
    raise InputError(f"unknown {kind} {given!r}; choose from {', '.join(known)}.")


def select_stages(config: Config, task: Task, code_folder: str | None) -> dict[str, MethodSpec]:
    """The stages to run, parents first. Those that were not asked for are marked as not ranked."""
    specs = config.stages
    asked = [match_name(name, list(specs), "method") for name in config.methods or []]
    ranked = [name for name, spec in specs.items() if spec.always or (name in asked if asked else spec.ranked)]
    selected: dict[str, MethodSpec] = {}

    def add(name: str, below: tuple[str, ...]) -> None:
        spec = specs[name]
        if name in below:
            raise InputError(f"stage {name} comes after itself: {' after '.join((*below, name))}.")
        after = spec.after and match_name(spec.after, list(specs), f"stage in stages.{name}.after:")
        if after:
            add(after, (*below, name))
        method = find_method(name, spec.class_, task, code_folder)
        try:
            method.check(spec)
        except ValueError as error:
            raise InputError(f"config: stages.{name}: {error}.") from None
        if name in ranked and not method.rankable:
            raise InputError(f"{name} only feeds other methods: its score is not the task's, so it cannot be ranked.")
        changes = {"ranked": name in ranked, "trials": config.trials or spec.trials, "after": after}
        selected.setdefault(name, spec.model_copy(update=changes))

    for name in ranked:
        add(name, ())
    return selected


def user_modules(methods: list[type[Method]]) -> list[ModuleType]:
    """The modules that define users' methods, and those that they import from beside themselves."""
    found: dict[str, ModuleType] = {}

    def add(module: ModuleType, folder: Path) -> None:
        found[module.__name__] = module
        for value in list(vars(module).values()):
            other = inspect.getmodule(value) if inspect.ismodule(value) or callable(value) else None
            file = getattr(other, "__file__", None)
            if other and file and other.__name__ not in found and Path(file).parent == folder:
                add(other, folder)

    for method in methods:
        if not method.is_built_in():
            add(sys.modules[method.__module__], Path(inspect.getfile(method)).parent)
    return list(found.values())


def code_fingerprint(methods: list[type[Method]]) -> str:
    files = sorted(Path(trials.__file__).parent.rglob("*.py"))
    files += sorted(Path(inspect.getfile(module)) for module in user_modules(methods))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
