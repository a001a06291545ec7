"""The journal: one JSON line per event, appended as it happens. The trial tables are views of it."""

import json
import os
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from trials.errors import InputError

Event = dict[str, Any]

TRIAL_COLUMNS = ["dataset", "seed", "method", "space", "trial_id", "status", "steps", "valid", "params", "seconds"]
STEP_COLUMNS = ["trial_id", "step", "valid", "time"]


class Journal:
    """Opens for appending, and drops a last line that a crash left unfinished."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._file.truncate(path.read_bytes().rfind(b"\n") + 1)
        self._lock = threading.Lock()

    def append(self, event: str, **fields: Any) -> None:
        line = json.dumps({"event": event, **fields}).encode() + b"\n"
        with self._lock:
            end = self._file.seek(0, os.SEEK_END)
            try:
                while line:  # a full disk first takes part of a line, and only then raises
                    line = line[self._file.write(line) :]
            except OSError:
                self._file.truncate(end)
                raise

    def close(self) -> None:
        self._file.close()


def read_events(path: Path, kinds: tuple[str, ...] | None = None) -> list[Event]:
    """The journal's events, or those of some `kinds`."""
    events, starts = [], tuple(f'{{"event": "{kind}"'.encode() for kind in kinds or ())
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        if starts and not line.startswith(starts):
            continue
        try:
            events.append(json.loads(line))
            events[-1]["event"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is corrupt at line {number}.") from None
    return events


@dataclass
class TrialRecord:
    """A trial's last attempt: its `start` event, its `step` events and, unless it was cut off, its `end`."""

    start: Event
    steps: list[Event] = field(default_factory=list)
    end: Event | None = None


def trial_records(events: list[Event]) -> list[TrialRecord]:
    """Every trial that has not been discarded, in the order in which they began."""
    records: dict[str, TrialRecord] = {}
    for event in events:
        if event["event"] == "start":
            records[event["trial_id"]] = TrialRecord(event)
        elif event["event"] == "step":
            records[event["trial_id"]].steps.append(event)
        elif event["event"] == "end":
            records[event["trial_id"]].end = event
        elif event["event"] == "discard":
            records = {key: record for key, record in records.items() if not _is_of(record.start, event)}
    return list(records.values())


def results(events: list[Event]) -> dict[tuple[str, int, str], dict[str, Any]]:
    """The latest leaderboard row of each data set, seed and method."""
    rows = {}
    for event in events:
        if event["event"] == "result":
            rows[event["dataset"], event["seed"], event["method"]] = event["row"]
        elif event["event"] == "discard":
            rows = {key: row for key, row in rows.items() if not _is_of(row, event)}
    return rows


def _is_of(entry: dict[str, Any], discard: Event) -> bool:
    return (entry["dataset"], entry["method"]) == (discard["dataset"], discard["method"])


def trial_tables(events: list[Event]) -> dict[str, pd.DataFrame]:
    """The tables `trials` and `steps`."""
    records = trial_records(events)
    trials = [record.start | (record.end or {"status": "interrupted"}) for record in records]
    for trial in trials:
        trial["params"] = json.dumps(trial["params"])
    trial_table = pd.DataFrame(trials, columns=[*TRIAL_COLUMNS, "last_step", "attempts", "nodes", "error"])
    counts = dict.fromkeys(["steps", "last_step", "attempts"], "Int64")
    return {
        "trials": trial_table.astype(counts | {"valid": float, "seconds": float, "error": "str", "nodes": "str"}),
        "steps": pd.DataFrame([step for record in records for step in record.steps], columns=STEP_COLUMNS),
    }
