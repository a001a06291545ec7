"""A task's entry in the harness's registry."""

from dataclasses import dataclass, field
from pathlib import Path

from trials.paper import Paper


@dataclass(frozen=True)
class TaskEntry:
    """All that the harness knows of a task. Code is named by import path, so that `--help` loads none of it.

    Attributes:
        task: The import path of the `Task`.
        config: The YAML file of its defaults and search spaces: a path, or the name of a shipped file.
        paper: Its metric, and the published figures and claims that a report tests.
        methods: Each built-in method's name, as configs and run folders give it, and its import path.
        splits: The kinds of split that `--split` may name.
        sections: The import path of a function from `Results` to the task's `Section`s of the report.
        output_columns: The only columns that `predict` writes, where a file format fixes them.
        default_method: The method that `predict` prefers to the best on validation rows, if the run has it.
        companions: Each of `Task.companions`, by name, and the import path of the class that answers with it.
        next_steps: What the demo's page suggests: each purpose, and its command.
    """

    task: str
    config: Path | str
    paper: Paper
    methods: dict[str, str]
    splits: tuple[str, ...] = ("random",)
    sections: str | None = None
    output_columns: tuple[str, ...] | None = None
    default_method: str | None = None
    companions: dict[str, str] = field(default_factory=dict)
    next_steps: dict[str, str] = field(default_factory=dict)
