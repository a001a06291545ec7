# A Ray cluster on machines that you can reach by SSH. From this folder: ray up cluster.yaml
# docs/clusters.md has the whole path. Edit the five values marked EDIT.
provider:
  type: local
  head_ip: HEAD_IP  # EDIT
  worker_ips: [WORKER_IP_1, WORKER_IP_2]  # EDIT
auth:
  ssh_user: SSH_USER  # EDIT
  ssh_private_key: ~/.ssh/harness_cluster  # EDIT (it is copied to the head, so use a key made for this)
setup_commands:
  # Runs on every node. Without internet, add: --no-index --find-links ~/harness/wheels
  - python3 -m venv ~/harness-env && ~/harness-env/bin/pip install -q ~/harness  # EDIT
  - grep -qs harness-env ~/.bashrc || echo 'export PATH=~/harness-env/bin:$PATH' >> ~/.bashrc

cluster_name: harness

file_mounts:
  ~/harness: .
rsync_exclude: [.git, .venv, runs, __pycache__, ".*_cache"]

# `ray start` posts usage statistics once even when they are off, unless it has nowhere to send them.
# Autoscaler v2 starts only one of a local provider's workers.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_enable_autoscaler_v2=0
    ray start --head --port=6379 --include-dashboard=false --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled ray start --address=$RAY_HEAD_IP:6379
