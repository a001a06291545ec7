import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path
from pkgutil import resolve_name

import psutil

from harness.config import resolve
from harness.search.stages import make_task
from harness.tasks import entry_of
from trials.workers import LocalWorkers

ROOT = Path(__file__).parents[1]
HOSTILE = "=<img src=x onerror=alert(1)> $x_{1}$ *b* | \\end{table} 日本語"
ONLY_WHAT_IS_ASKED = "stages: {ordered: {always: false, ranked: false}}\ninput: {advice: false, verdicts: false}\n"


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
    dataset = task.load(frame, kind)
    return task, task.prepare(dataset, task.split(dataset, kind, seed))


def trained(task_name, name, data, steps=None, **changes):
    """A stage and those before it, each at the middle of its default space."""
    stages = resolve({}, {"task": task_name}).stages
    spec = stages[name]
    parent = trained(task_name, spec.after, data, stages[spec.after].rungs[-1]).handover() if spec.after else {}
    method = resolve_name(entry_of(task_name).methods[spec.class_])(
        data, spec.middle() | {"shards": 1} | changes, 0, parent, LocalWorkers()
    )
    method.train(steps or spec.rungs[0])
    return method
