import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

from harness.config import resolve
from harness.search.stages import make_task
from trials.fit.data.settings import FitSettings
from trials.fit.data.transactions import read_transactions
from trials.settings import Range
from trials.workers import LocalWorkers

ROOT = Path(__file__).parents[1]
HOSTILE = "=<img src=x onerror=alert(1)> $x_{1}$ *b* | \\end{table} 日本語"


class Command:
    """One of the commands in a process of its own. A mark in its environment finds its descendants."""

    def __init__(self, name, *args, prefix=(), env=None, **options):
        self.mark = uuid.uuid4().hex
        environment = os.environ | {"PYTHONPATH": str(ROOT), "TEST_MARK": self.mark, "SPT_NOENV": "1"} | (env or {})
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", f"harness.{name}", *map(str, args)],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True,
            **options,
        )  # fmt: skip

    def wait(self, code=0):
        try:
            self.out, self.err = self.process.communicate(timeout=400)
        except subprocess.TimeoutExpired:
            self.kill_descendants()
            raise
        assert self.process.returncode == code, self.err
        return self

    def descendants(self):
        found = psutil.process_iter(["environ", "status"])
        return [
            p for p in found if (p.info["environ"] or {}).get("TEST_MARK") == self.mark and p.info["status"] != "zombie"
        ]

    def kill_descendants(self):
        for process in self.descendants():
            try:
                process.kill()
            except psutil.NoSuchProcess:
                continue


def run(name, *args, code=0, **options):
    return Command(name, *args, **options).wait(code)


def refused(name, *args, **options):
    """The message of a command that must exit with 2, cleanly and before Ray starts."""
    command = run(name, *args, code=2, **options)
    assert "Traceback" not in command.err
    assert "Running on" not in command.err
    return command.err


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def events(folder, kind):
    path = folder / "journal.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def prepare_fit(frame, kind="random", seed=0, **settings):
    task = make_task("fit", settings)
    dataset = task.describe("shop", read_transactions(frame, FitSettings(**settings), kind == "time"))
    return task, task.prepare(dataset, task.split(dataset, kind, seed))


def middle_of(domain):
    if not isinstance(domain, Range):
        return domain[-1] if isinstance(domain, list) else domain
    middle = (domain.low * domain.high) ** 0.5 if domain.log else (domain.low + domain.high) / 2
    return round(middle) if isinstance(domain.low, int) else middle


def trained(task_name, name, data, steps=None, **changes):
    """A stage and those before it, each at the middle of its default space."""
    from pkgutil import resolve_name

    spec = resolve({}, {"task": task_name}).stages[name]
    parent = trained(task_name, spec.after, data).handover() if spec.after else {}
    params = {key: middle_of(domain) for key, domain in spec.space.items()} | {"shards": 1} | changes
    method = resolve_name(spec.class_)(data, params, 0, parent, LocalWorkers())
    method.train(steps or spec.rungs[0])
    return method
