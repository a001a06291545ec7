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


def read_events(path: Path) -> list[Event]:
    events = []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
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
    records: dict[str, TrialRecord] = {}
    for event in events:
        if event["event"] == "start":
            records[event["trial_id"]] = TrialRecord(event)
        elif event["event"] == "step":
            records[event["trial_id"]].steps.append(event)
        elif event["event"] == "end":
            records[event["trial_id"]].end = event
    return list(records.values())


def views(events: list[Event]) -> dict[str, pd.DataFrame]:
    records = trial_records(events)
    trials = [record.start | (record.end or {"status": "interrupted"}) for record in records]
    for trial in trials:
        trial["params"] = json.dumps(trial["params"])
    trial_table = pd.DataFrame(trials, columns=[*TRIAL_COLUMNS, "last_step", "attempts", "nodes", "error"])
    counts = dict.fromkeys(["steps", "last_step", "attempts"], "Int64")
    return {
        "leaderboard": pd.DataFrame([event["row"] for event in events if event["event"] == "result"]),
        "trials": trial_table.astype(counts | {"valid": float, "seconds": float, "error": "str", "nodes": "str"}),
        "steps": pd.DataFrame([step for record in records for step in record.steps], columns=STEP_COLUMNS),
    }
