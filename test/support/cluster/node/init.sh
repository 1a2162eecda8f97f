#!/bin/sh
# usage: init.sh STATE COMMAND...
# Process 1 of a node: shields the host from kubelet, sets up the network, then runs COMMAND and reaps orphans.
set -eu
state=$1
shift

# /proc is still the host's, so this is the PID by which the host knows the node.
read -r pid _ </proc/self/stat
echo "$pid" >"$state/pid"
mount -t proc proc /proc
for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs "$folder"; done
echo "$NODE_NAME" >/proc/sys/kernel/hostname

# Kubelet rewrites these machine-wide settings unless they read as it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p /run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done
# A pod with a user namespace may mount /proc only if the node has one in which no file is covered, as those now are.
mkdir /run/whole-proc
mount -t proc proc /run/whole-proc
# Every mount is still private, so the host keeps its own.
if [ -n "$NO_HYBRID_CGROUPS" ] && mountpoint -q /sys/fs/cgroup/unified; then
  umount /sys/fs/cgroup/unified
  # crun still makes a folder there for each container, and the bare mount point is the host's.
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup/unified
fi
mount --make-rshared /

# Both ends of the veth pair stay in here, so no packet can leave.
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
ip link set lo up
ip link add node0 type veth peer name node1
ip address add "$NODE_IPV4/24" dev node0
ip address add "$NODE_IPV6/64" dev node0 nodad
ip link set node0 up
ip link set node1 up
# There is no kube-proxy: the API server listens on its Service's address itself. Only its node is given that.
if [ -n "$API_IP" ]; then ip address add "$API_IP" dev lo; fi

# Not exec: a shell that waits also reaps the orphans that process 1 inherits.
"$@"
exit
