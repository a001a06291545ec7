"""Opt in, as root, with: pytest -m cluster. It needs gcc, iproute2, openssh-server and rsync."""

import re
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
    assert set(pd.read_parquet(fetched / "leaderboard.parquet")["method"]) == {"item-rate", "K-LF-ML", "size-rate"}
    trials = pd.read_parquet(fetched / "trials.parquet")
    sharded = trials[trials["method"] == "K-LF-LR"]
    assert int((tmp_path / "finished_before_the_kill").read_text()) < len(sharded) == 150
    assert set(" ".join(sharded["nodes"]).split()) == {"10.77.0.10", "10.77.0.11", "10.77.0.12"}
    assert "failed" not in set(trials["status"])
    assert trials["attempts"].max() > 1


def test_an_address_where_nothing_listens_is_refused_at_once(tmp_path):
    import socket

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert "no Ray cluster answers" in refused(
            "tune", "--task", "fit", "--address", address, "--out", tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()
