import subprocess
import sys

from tests.helpers import ROOT

SCRIPT = """
from harness.engine.cluster import Cluster

with Cluster("local", 1) as cluster:
    cluster.start()
    import ray

    assert ray.is_initialized()
print(ray.is_initialized(), hasattr(ray._private.worker.global_worker, "core_worker"))
"""


def test_ray_has_shut_down_before_anything_else_runs():
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout.split()) == (0, ["False", "False"]), done.stderr
