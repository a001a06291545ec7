"""The run folder. docs/run-folder.md describes the format."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.store import files
from harness.store.journal import Event, read_events, results, trial_tables
from harness.store.migrations import FORMAT, migrate
from harness.store.seals import MODEL_SEAL, seal_of_model, seal_of_record
from harness.tasks import entry_of
from trials.errors import InputError

LOCK = ".lock"
ALL_ROWS = "all-rows"  # the folder of the models that belong to no seed
_VIEWS = ("leaderboard", "trials", "steps")
RUN_FILES = (*(f"{name}.parquet" for name in (*_VIEWS, "predictions")), "analysis", "parts", "models")
_RECORD_KEYS = ("task", "finished", "request", "config", "datasets", "command", "versions")
_OWNER = ("dataset", "seed", "method")  # the columns that say whose a table's rows are
_NO_LEADERBOARD = ("task", *_OWNER, "split", "metric", "valid", "test", "paper", "params", "trials", "seconds")


class RunFolder:
    """Reads and writes one run. `record` is its run.json."""

    def __init__(self, path: Path, record: dict[str, Any]) -> None:
        self.path = path
        self.record = record
        self.log_path = path / "log.txt"
        self.journal_path = path / "journal.jsonl"

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        """Open a run of this or any earlier format."""
        file = path / "run.json"
        if not file.is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json.")
        with files.intact(file):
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
            entry_of(record["task"])
            migrate(record)
        return cls(path, record)

    @property
    def finished(self) -> bool:
        return self.record["finished"]

    @property
    def is_own(self) -> bool:
        """Whether this user made the run, and nobody has changed what code it names."""
        return self.record.get("seal") == seal_of_record(self.record)

    def seal(self) -> None:
        """Mark the run as this user's."""
        self.record = json.loads(json.dumps(self.record))  # as it will be read back
        self.record["seal"] = seal_of_record(self.record)

    def dataset(self, name: str | None) -> dict[str, Any]:
        """The entry of the named data set, or of the only one."""
        records = self.record["datasets"]
        found = [record for record in records if name is None or record["name"].casefold() == name.casefold()]
        if len(found) != 1:
            raise InputError(f"choose a data set with --dataset: {', '.join(record['name'] for record in records)}.")
        return found[0]

    def save_record(self) -> None:
        files.write_text(self.path / "run.json", json.dumps(self.record, indent=2, ensure_ascii=False) + "\n")

    def events(self) -> list[Event]:
        return read_events(self.journal_path)

    def model_path(self, dataset: str, seed: int | str, name: str) -> Path:
        folder = seed if isinstance(seed, str) else f"seed-{seed}"
        return self.path / "models" / files.slug(dataset) / folder / f"{files.slug(name)}.npz"

    def write_model(
        self, dataset: str, seed: int | str, name: str, model: dict[str, Any], sealed: bool = False
    ) -> None:
        """Store a model. A user's own is `sealed`, since its arrays may hold a pickle."""
        seal = {MODEL_SEAL: np.array(seal_of_model(model))} if sealed else {}
        files.write_model(self.model_path(dataset, seed, name), model | seal)

    def class_path(self, digest: str) -> Path:
        """Where a class with no module, as from a notebook, is kept."""
        return self.path / "models" / f"{files.slug(digest)}.pickle"

    def write_part(self, table: str, rows: pd.DataFrame, **owner: Any) -> None:
        """Store some rows of `predictions` or an analysis table. `finish` joins the parts."""
        labelled = rows.assign(**owner)[[*owner, *(column for column in rows if column not in owner)]]
        files.write_table(self._part_path(table, *owner.values()), labelled)

    def table(self, name: str) -> pd.DataFrame:
        """A view of the journal, `predictions` or an analysis table; empty if the run has no such table."""
        if self.finished:
            path = self._table_path(name)
            return files.read_table(path) if name in _VIEWS or path.exists() else pd.DataFrame()
        if name in _VIEWS:
            with files.intact(self.journal_path):
                return self._leaderboard() if name == "leaderboard" else trial_tables(self.events())[name]
        parts = [files.read_table(path) for path in sorted((self.path / "parts" / name).glob("*.parquet"))]
        return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()

    def write_leaderboard(self) -> None:
        files.write_table(self._table_path("leaderboard"), self._leaderboard())

    def write_views(self) -> None:
        """Write the tables that are views of the journal."""
        self.write_leaderboard()
        for name, table in trial_tables(self.events()).items():
            files.write_table(self._table_path(name), table)

    def finish(self) -> None:
        """Join the parts into whole tables, and mark the run as finished."""
        self.write_views()
        for stale in [self._table_path("predictions"), *self.path.glob("analysis/*.parquet")]:
            stale.unlink(missing_ok=True)
        for folder in self.path.glob("parts/*"):
            if len((table := self.table(folder.name)).columns):
                files.write_table(self._table_path(folder.name), table)
        self.record["finished"] = True
        self.save_record()
        shutil.rmtree(self.path / "parts")

    def reopen(self) -> None:
        """Undo `finish`, so that the run can grow, and remove the drafts that a killed run left."""
        for draft in self.path.rglob(".*.draft"):
            draft.unlink()
        if not self.finished:
            return
        for path in [*self.path.glob("predictions.parquet"), *self.path.glob("analysis/*.parquet")]:
            table = files.read_table(path)
            for owner, rows in table.groupby([column for column in _OWNER if column in table]):
                files.write_table(self._part_path(path.stem, *owner), rows)
        self.record["finished"] = False

    def discard(self, dataset: str, stage: str, seeds: range) -> None:
        """Remove a stage's models and its rows of the unjoined tables."""
        for seed in seeds:
            self.model_path(dataset, seed, stage).unlink(missing_ok=True)
            for table in self.path.glob("parts/*"):
                self._part_path(table.name, dataset, seed, stage).unlink(missing_ok=True)

    def _leaderboard(self) -> pd.DataFrame:
        rows = results(read_events(self.journal_path, kinds=("result", "discard")))
        places = [(dataset["name"], stage) for dataset in self.record["datasets"] for stage in dataset["stages"]]
        keys = sorted((key for key in rows if key[::2] in places), key=lambda key: (places.index(key[::2]), key[1]))
        board = pd.DataFrame([rows[key] for key in keys], columns=None if keys else _NO_LEADERBOARD)
        return board.astype({"paper": float})

    def _part_path(self, table: str, *owner: Any) -> Path:
        return self.path / "parts" / table / f"{files.slug(' '.join(map(str, owner)))}.parquet"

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


@contextmanager
def claim_run(path: Path) -> Iterator[RunFolder]:
    """Claim an existing run, and open it as it stands then."""
    RunFolder.open(path)  # so that no lock is left in a folder that is no run
    with claim(path):
        yield RunFolder.open(path)


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and all(entry.name == LOCK for entry in path.iterdir()))
