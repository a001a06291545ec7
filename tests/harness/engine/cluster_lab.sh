#!/usr/bin/env bash
# Runs the documented cluster path on a launcher, a head and two workers that share a bridge with no way
# out. Each has its own network, processes, home and temporary folders. Start it in fresh namespaces:
#   unshare -npmf --mount-proc --kill-child cluster_lab.sh LAB PROJECT VENV
set -euo pipefail
lab=$1 project=$2 venv=$3 here=$(dirname "$0")
net=10.77.0

# The nodes get their own /tmp and home, either of which may hold these, so they are mounted elsewhere.
mount -t tmpfs tmpfs /run
mkdir -p /run/{sshd,lab,venv}
mount --bind "$lab" /run/lab
mount --bind "$venv" /run/venv
python_home=$("$venv/bin/python" -c 'import sys; print(sys.base_prefix)')
cd /run/lab
gcc -shared -fPIC -o own_address.so "$here/own_address.c" -ldl
ssh-keygen -q -t ed25519 -N '' -f key
ssh-keygen -q -t ed25519 -N '' -f host_key
ip link set lo up
ip link add bridge0 type bridge
ip link set bridge0 up

cat > node.sh <<NODE
set -e
hostname node\$1
mkdir -p /run/lab/home\$1/.ssh /run/lab/tmp\$1 /run/lab/keep\$1/{python,venv}
mount --bind $python_home /run/lab/keep\$1/python
mount --rbind /run/lab/home\$1 $HOME
mount --bind /run/lab/tmp\$1 /tmp
mount -t tmpfs tmpfs /dev/shm
mkdir -p $python_home $venv
mount --bind /run/lab/keep\$1/python $python_home
mount --bind /run/venv $venv
cp /run/lab/key.pub $HOME/.ssh/authorized_keys
echo '. ~/.bashrc' > $HOME/.profile
touch $HOME/.bashrc
until ip link show eth0 >/dev/null 2>&1; do sleep 0.1; done
ip address add $net.\$1/24 dev eth0
ip link set eth0 up
ip link set lo up
/usr/sbin/sshd -D -f /dev/null -h /run/lab/host_key -o PidFile=none -o StrictModes=no -o MaxSessions=100 \
  -o "SetEnv=NODE_IP=$net.\$1 LD_PRELOAD=/run/lab/own_address.so" &
wait
NODE
declare -A node
for number in 1 10 11 12; do
  unshare -npmuf --mount-proc --kill-child bash node.sh $number >node$number.log 2>&1 &
  node[$number]=$!
  until pgrep -P $! >/dev/null; do sleep 0.1; done
  ip link add port$number type veth peer name eth0 netns "$(pgrep -P $!)"
  ip link set port$number master bridge0 up
done
sleep 2

rsync -a --exclude .git --exclude .venv --exclude runs "$project/" home1/project/
cp cluster.yaml home1/project/
install -m 600 key home1/.ssh/harness_cluster
on_launcher() {
  nsenter -t "$(pgrep -P "${node[1]}")" -a env -i HOME="$HOME" USER=root PATH="$venv/bin:$PATH" NODE_IP=$net.1 \
    LD_PRELOAD=/run/lab/own_address.so RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled \
    bash -c "cd ~/project && $1"
}

on_launcher 'ray up -y cluster.yaml'
for _ in $(seq 60); do
  [ "$(on_launcher "ray exec cluster.yaml 'ray status'" 2>&1 | grep -c '/6.0 CPU')" = 0 ] || break
  sleep 2
done
on_launcher "ray exec cluster.yaml 'python -m harness.tune --config harness/docs/example/config.yaml \
  --methods K-LF-ML size-rate --shards 2 --trials 150 --out runs/lab'" &
search=$!

# Once trials have finished on the second worker, it loses power.
journal=home10/runs/lab/journal.jsonl
while kill -0 $search && ! { grep -qs "$net.11" $journal && grep -qs "$net.12" $journal; }; do sleep 0.1; done
grep -c '"event": "end"' $journal > finished_before_the_kill
kill -9 "${node[12]}"
wait $search

on_launcher 'ray rsync-down cluster.yaml runs/lab/ fetched/'
on_launcher 'ray down -y cluster.yaml'
