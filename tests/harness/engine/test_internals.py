"""Each private or undocumented part of Ray that harness/engine/internals.py names."""

import inspect
import ntpath
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness.engine import internals
from tests.helpers import ROOT

pytestmark = pytest.mark.ray

SCRIPT = """
import os, psutil, ray  # Ray first, as in a notebook that has imported it already
from harness.engine.cluster import Cluster
from harness.engine.internals import AllDone, Unsaved

before = dict(os.environ)
for _ in range(2):
    with Cluster("local", 2):
        from ray import tune

        children = psutil.Process().children(recursive=True)
        listening = {c.laddr.ip for p in children for c in p.net_connections() if c.status == "LISTEN"}
        print(listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"})
        commands = [" ".join(p.cmdline()[:3]) for p in children]
        print(not any("ray::IDLE" in command or "default_worker" in command for command in commands))
    print(not ray.is_initialized(), dict(os.environ) == before)

class Leave(Unsaved, tune.Callback):
    lock = None
    def on_trial_result(self, **_):
        self.lock = __import__("threading").Lock()
        raise_later.append(True)
    def on_step_end(self, **_):
        if raise_later:
            raise AllDone

raise_later = []
with Cluster("local", 1):
    try:
        config = tune.RunConfig(storage_path=os.environ["RAY_TMPDIR"], verbose=0, callbacks=[Leave()])
        tune.Tuner(lambda _: [tune.report({"a": 1}) for _ in range(1000)], run_config=config).fit()
    except AllDone:
        print(all(group["state"] == "REMOVED" for group in ray.util.placement_group_table().values()))
"""


def test_ray_starts_on_loopback_again_and_again_with_no_idle_workers_and_a_callback_can_end_a_tuner():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (done.returncode, [word for word in done.stdout.split() if word in ("True", "False")]) == (
        0,
        ["True"] * 9,
    ), done.stderr


def test_the_bootstrap_file_is_what_keeps_ray_from_asking_which_cloud_it_is_in(tmp_path, monkeypatch):
    from ray._common.usage import usage_lib
    from ray.dashboard.modules.usage_stats import usage_stats_head

    assert f"~/{internals.BOOTSTRAP_FILE}" in inspect.getsource(usage_stats_head)
    for name, value in internals.stand_in_home(tmp_path).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: pytest.fail("Ray would call outside"))
    usage_lib.get_cluster_config_to_report(Path(f"~/{internals.BOOTSTRAP_FILE}").expanduser())
    assert ntpath.expanduser("~") == os.environ["HOME"] == str(tmp_path)  # as Windows finds the home folder


def test_asha_can_be_asked_outside_tunes_loop():
    from ray.tune.schedulers import ASHAScheduler

    asha = ASHAScheduler("clock", "valid", "max", max_t=9, reduction_factor=3)
    scores = [0.5, 0.9, 0.1]
    assert [internals.asha_continues(asha, str(s), {"clock": 1, "valid": s}) for s in scores] == [True, True, False]


def test_no_other_file_uses_a_private_part_of_ray():
    files = [path for path in (ROOT / "harness").rglob("*.py") if path.name != "internals.py"]
    assert [
        path
        for path in files
        if any(word in path.read_text() for word in ("ray._", "_system_config", "temporary_state"))
    ] == []
