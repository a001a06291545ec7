"""Runs a search on Ray's fake autoscaling cluster. It calls `ray stop`, so start it only in fresh namespaces."""

import os
import subprocess
import sys
from pathlib import Path

lab = Path(sys.argv[1])
(lab / "ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=str(lab),
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled",
)
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

from ray.cluster_utils import AutoscalingCluster  # noqa: E402

workers = {"worker": {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2}}
AutoscalingCluster(head_resources={"CPU": 0}, worker_node_types=workers).start()
flags = ["--task", "fit", "--methods", "K-LF-LR", "--shards", "2", "--address", "127.0.0.1:6379", "--out", lab / "run"]
sys.exit(subprocess.run([sys.executable, "-m", "harness.tune", *flags]).returncode)
