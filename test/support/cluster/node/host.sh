#!/bin/sh
# usage: host.sh STATE COMMAND...
# Runs COMMAND in a node's new namespaces, then removes the two things that a node has on the host: its cgroups and
# the folder STATE. COMMAND ends when its standard input closes, so all this happens however the parent dies.
set -eu
state=$1
shift
name=$(basename "$state")
cgroups=/sys/fs/cgroup
enabled=

clean_up() {
  set +e
  for root in "$cgroups/$name" "$cgroups"/*/"$name"; do
    tries=0
    while [ -d "$root" ] && [ $((tries += 1)) -le 50 ]; do
      find "$root" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
    done
  done
  # The kernel refuses this while another cluster uses the controller.
  for controller in $enabled; do echo "-$controller" >"$cgroups/cgroup.subtree_control"; done 2>/dev/null
  rm -rf --one-file-system "$state"
}
trap clean_up EXIT
trap : HUP INT TERM PIPE

# Kubelet kills pod cgroups that it does not know, so each cluster gets a root of its own.
if [ -f "$cgroups/cgroup.controllers" ]; then
  mkdir "$cgroups/$name"
  for controller in $(cat "$cgroups/cgroup.controllers"); do
    if ! grep -qw "$controller" "$cgroups/cgroup.subtree_control"; then
      echo "+$controller" >"$cgroups/cgroup.subtree_control" || {
        echo "cannot enable the $controller cgroup controller: run on a host or a VM, not in a container" >&2
        exit 1
      }
      enabled="$enabled $controller"
    fi
    echo "+$controller" >"$cgroups/$name/cgroup.subtree_control"
  done
else
  for hierarchy in "$cgroups"/*/; do mkdir -p "$hierarchy$name"; done
  for file in cpuset.cpus cpuset.mems; do cat "$cgroups/cpuset/$file" >"$cgroups/cpuset/$name/$file"; done
fi

unshare --net --mount --pid --uts --ipc --fork --kill-child --propagation private \
  sh "$(dirname "$0")/init.sh" "$state" "$@"
