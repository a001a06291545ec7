"""The registry of tasks: the only place in the harness that names one."""

from functools import cache
from importlib import metadata
from pkgutil import resolve_name

from trials.entry import TaskEntry
from trials.errors import InputError

_BUILT_IN = {
    "fit": "trials.fit:ENTRY",
    "title": "trials.title:ENTRY",
}
ENTRY_POINT_GROUP = "harness.tasks"


@cache
def _installed() -> dict[str, str]:
    return {point.name: point.value for point in metadata.entry_points(group=ENTRY_POINT_GROUP)}


def task_names() -> list[str]:
    """The built-in tasks, then those that other packages declare as entry points."""
    return list(_BUILT_IN | _installed())


def entry_of(name: object) -> TaskEntry:
    """The registry's entry for a task."""
    path = _BUILT_IN.get(str(name)) or _installed().get(str(name))
    if path is None:
        unknown = f"the task {name!r} is unknown; " if name else ""
        raise InputError(f"{unknown}name a task: --task {' or --task '.join(task_names())}.")
    return resolve_name(path)


def built_in_name(task: str, class_: str) -> str | None:
    """The registry's name for a method that is given by name or by import path; None if it is not built in."""
    spelled = class_.replace(":", ".")
    return next(
        (name for name, path in entry_of(task).methods.items() if spelled in (name, path.replace(":", "."))), None
    )
