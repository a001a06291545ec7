"""The tasks by name. Each half is imported only when it is needed."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trials.contract import Task
    from trials.paper import Paper

TASKS = {"fit": "trials.fit.task:FitTask", "title": "trials.title.task:TitleTask"}


def task_class(name: str) -> type[Task]:
    return resolve_name(TASKS[name])


def paper_of(name: str) -> Paper:
    return resolve_name(f"trials.{name}.paper:PAPER")
