"""Runs a search on Ray's fake autoscaling cluster. It leaves that running, so start it in fresh namespaces."""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

lab = Path(sys.argv[1])
(lab / "ray_bootstrap_config.yaml").write_text("{}")
os.environ.update(
    HOME=str(lab),
    RAY_FAKE_CLUSTER="1",
    RAY_AUTH_MODE="token",
    RAY_AUTH_TOKEN=secrets.token_hex(32),
    AUTOSCALER_UPDATE_INTERVAL_S="1",
    RAY_enable_autoscaler_v2="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    RAY_USAGE_STATS_REPORT_URL="disabled",
)
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

# Ray's `AutoscalingCluster` does this from an example file that its wheel lacks.
config = {
    "cluster_name": "fake_multinode",
    "max_workers": 2,
    "provider": {
        "type": "fake_multinode",
        "use_node_id_as_ip": True,
        "disable_node_updaters": True,
        "disable_launch_config_check": True,
    },
    "available_node_types": {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {"resources": {"CPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": 2},
    },
    "head_node_type": "ray.head.default",
    "upscaling_speed": 1.0,
    "idle_timeout_minutes": 5,
    "auth": {},
    "docker": {},
    "file_mounts": {},
    "cluster_synced_files": [],
    **{f"{kind}_commands": [] for kind in ("initialization", "setup", "head_setup", "worker_setup")},
    **{f"{kind}_start_ray_commands": [] for kind in ("head", "worker")},
}
(lab / "cluster.json").write_text(json.dumps(config))
head = ["--head", "--num-cpus=0", "--include-dashboard=false", f"--autoscaling-config={lab / 'cluster.json'}"]
subprocess.run(["ray", "start", *head], check=True)
flags = ["--task", "fit", "--methods", "K-LF-LR", "--shards", "2", "--address", "127.0.0.1:6379", "--out", lab / "run"]
sys.exit(subprocess.run([sys.executable, "-m", "harness.tune", *flags]).returncode)
