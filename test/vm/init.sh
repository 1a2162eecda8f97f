#!/busybox sh
# The guest's first process. Its root is the host's, read-only, under a layer in memory that takes every write.
# If a step fails, the kernel panics and QEMU ends.
set -eu
/busybox mkdir /bin /host /memory /guest
/busybox --install -s /bin
export PATH=/bin
for module in /modules/*; do insmod "$module"; done

share=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "$share,ro,cache=loose" host /host
mount -t tmpfs -o mode=755 tmpfs /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/host,upperdir=/memory/upper,workdir=/memory/work overlay /guest

cd /guest
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t securityfs securityfs sys/kernel/security
mount -t cgroup2 -o nsdelegate cgroup2 sys/fs/cgroup
mount -t devtmpfs devtmpfs dev
mkdir dev/pts dev/shm
ln -s /proc/self/fd dev/fd
mount -t devpts devpts dev/pts
mount -t tmpfs tmpfs dev/shm
mount -t tmpfs -o mode=755 tmpfs run
mkdir run/outbox
mount -t 9p -o "$share" outbox run/outbox
ip link set lo up
cp /busybox run/busybox

# Not chroot: runc's pivot_root and nsenter need this to be the mount namespace's own root.
exec switch_root /guest /bin/sh -c '
  { sh -e /run/outbox/job.sh; echo $? >/run/outbox/status; } </dev/null 2>&1 | tee /run/outbox/output.log
  /run/busybox dmesg >/run/outbox/kernel.log
  /run/busybox poweroff -f'
