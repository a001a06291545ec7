"""The run folder. docs/run-folder.md describes the format."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from harness.results import storage
from harness.results.journal import Event, read_events, views
from harness.tasks import TASKS
from trials.errors import InputError

FORMAT = 1
LOCK = ".lock"
_VIEWS = ("leaderboard", "trials", "steps")
RUN_FILES = (*(f"{name}.parquet" for name in (*_VIEWS, "predictions")), "analysis", "parts", "models")
_RECORD_KEYS = ("task", "finished", "request", "config", "datasets", "command", "versions")


class RunFolder:
    def __init__(self, path: Path, record: dict[str, Any]) -> None:
        self.path = path
        self.record = record  # run.json
        self.journal_path = path / "journal.jsonl"

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        file = path / "run.json"
        if not file.is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json.")
        with storage.intact(file):
            record = json.loads(file.read_bytes())
            if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
                raise ValueError("it has no format_version")
            if record["format_version"] > FORMAT:
                raise InputError(
                    f"{path} is in format {record['format_version']}, newer than this release's {FORMAT}. "
                    "Upgrade the harness to open it."
                )
            if lacking := [key for key in _RECORD_KEYS if key not in record]:
                raise ValueError(f"it has no {lacking[0]}")
            if record["task"] not in TASKS:
                raise ValueError(f"the task {record['task']!r} is unknown")
        return cls(path, record)

    @property
    def finished(self) -> bool:
        return self.record["finished"]

    def dataset(self, name: str | None) -> dict[str, Any]:
        """The entry of the named data set, or of the only one."""
        records = self.record["datasets"]
        found = [record for record in records if name is None or record["name"].casefold() == name.casefold()]
        if len(found) != 1:
            raise InputError(f"choose a data set with --dataset: {', '.join(record['name'] for record in records)}.")
        return found[0]

    def save_record(self) -> None:
        storage.write_text(self.path / "run.json", json.dumps(self.record, indent=2, ensure_ascii=False) + "\n")

    def events(self) -> list[Event]:
        return read_events(self.journal_path)

    def model_path(self, dataset: str, seed: int | str, name: str) -> Path:
        folder = seed if isinstance(seed, str) else f"seed-{seed}"
        return self.path / "models" / storage.slug(dataset) / folder / f"{storage.slug(name)}.npz"

    def write_part(self, table: str, rows: pd.DataFrame, **owner: Any) -> None:
        """Some rows of `predictions` or an analysis table. `finish` joins the parts."""
        name = storage.slug(" ".join(map(str, owner.values())))
        labelled = rows.assign(**owner)[[*owner, *(column for column in rows if column not in owner)]]
        storage.write_table(self.path / "parts" / table / f"{name}.parquet", labelled)

    def table(self, name: str) -> pd.DataFrame:
        """A view of the journal, `predictions` or an analysis table; empty if the run has no such table."""
        if self.finished:
            path = self._table_path(name)
            return storage.read_table(path) if name in _VIEWS or path.exists() else pd.DataFrame()
        if name in _VIEWS:
            with storage.intact(self.journal_path):
                return views(self.events())[name]
        parts = [storage.read_table(path) for path in sorted((self.path / "parts" / name).glob("*.parquet"))]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def write_views(self, only: str | None = None) -> None:
        tables = views(self.events())
        if len(board := tables["leaderboard"]):
            order = {
                (d["name"], name): (i, j)
                for i, d in enumerate(self.record["datasets"])
                for j, name in enumerate(d["stages"])
            }
            rank = [(*order[row.dataset, row.method], row.seed) for row in board.itertuples()]
            tables["leaderboard"] = board.astype({"paper": float}).iloc[sorted(range(len(rank)), key=rank.__getitem__)]
        for name, table in tables.items():
            if len(table) and only in (None, name):
                storage.write_table(self._table_path(name), table)

    def finish(self) -> None:
        self.write_views()
        for folder in (self.path / "parts").iterdir():
            storage.write_table(self._table_path(folder.name), self.table(folder.name))
        self.record["finished"] = True
        self.save_record()
        shutil.rmtree(self.path / "parts")

    def _table_path(self, name: str) -> Path:
        return self.path / ("" if name in (*_VIEWS, "predictions") else "analysis") / f"{name}.parquet"


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Be the only process that writes this folder. The system frees the lock if the process dies."""
    import filelock

    existed = path.exists()
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is in use: another run is writing it.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error}") from None
    try:
        yield
    finally:
        if not existed and is_vacant(path):  # the run was refused before it began
            with suppress(OSError):
                shutil.rmtree(path)
        lock.release()


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and all(entry.name == LOCK for entry in path.iterdir()))
