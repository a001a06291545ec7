"""Opt in, as root, with: pytest -m cluster. It needs gcc, iproute2, openssh-server and rsync."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import ROOT, refused

# The nodes are offline, so they borrow this environment's packages and run the project as it was copied to them.
INSTALL = (
    f"ln -sfn {sys.prefix} ~/harness-env && "
    "(grep -q PYTHONPATH ~/.bashrc || echo 'export PYTHONPATH=~/harness' >> ~/.bashrc)"
)
VALUES = [
    "head_ip: 10.77.0.10",
    "worker_ips: [10.77.0.11, 10.77.0.12]",
    "ssh_user: root",
    "ssh_private_key: ~/.ssh/harness_cluster",
    f"- {INSTALL}",
]


@pytest.mark.cluster
def test_ray_up_then_a_sharded_search_that_loses_a_node(tmp_path):
    values = iter(VALUES)
    edited, count = re.subn(
        r"(?m)(?<=^  )[^#\n]+  # EDIT.*", lambda _: next(values), (ROOT / "cluster.yaml").read_text()
    )
    assert count == len(VALUES)
    (tmp_path / "cluster.yaml").write_text(edited)
    lab = Path(__file__).with_name("cluster_lab.sh")
    command = ["unshare", "-npmf", "--mount-proc", "--kill-child", lab, tmp_path, ROOT, sys.prefix]
    subprocess.run(command, check=True, timeout=540, stdin=subprocess.DEVNULL)

    fetched = tmp_path / "home1" / "project" / "fetched"
    assert set(pd.read_parquet(fetched / "leaderboard.parquet")["method"]) == {
        "item-rate",
        "ordered",
        "K-LF-ML",
        "size-rate",
    }
    trials = pd.read_parquet(fetched / "trials.parquet")
    sharded = trials[trials["method"] == "K-LF-LR"]
    assert int((tmp_path / "finished_before_the_kill").read_text()) < len(sharded) == 150
    assert set(" ".join(sharded["nodes"]).split()) == {"10.77.0.10", "10.77.0.11", "10.77.0.12"}
    assert "failed" not in set(trials["status"])
    assert trials["attempts"].max() > 1


@pytest.mark.cluster
def test_a_head_with_no_cpus_grows_and_finishes_the_run(tmp_path):
    lab = [sys.executable, Path(__file__).with_name("autoscaling_lab.py"), tmp_path]
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["unshare", "-npf", "--mount-proc", "--kill-child", *lab],
        capture_output=True,
        text=True,
        timeout=400,
        env=os.environ | path,
    )
    assert done.returncode == 0, done.stderr
    assert all(line in done.stderr for line in ("with 0 CPUs", "Waiting for nodes", "The cluster now has 2 CPUs"))
    assert "K-LF-LR" in set(pd.read_parquet(tmp_path / "run" / "leaderboard.parquet")["method"])


@pytest.mark.ray
def test_an_address_where_nothing_listens_is_refused_at_once(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "no Ray cluster answers" in refused(
            "tune", "--task", "fit", "--address", address, "--out", tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()
