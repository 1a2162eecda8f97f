/* Reads one file beneath a container's /run/nsprobe. It is a process of its own, since a file system can hang. */
#define _GNU_SOURCE
#include "reader.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../helper/confine.h"
#include "process.h"

enum { MAX_FILE_BYTES = 64 * 1024, TRIES = 3 };

static int agent;

static _Noreturn void fail(const char *step, int error) {
  dprintf(agent, "%s %d 0\n", step, error);
  _exit(1);
}

/* O_PATH only finds the file. Really opening a device or a FIFO could block, or have an effect. */
static int find(int folder, const char *path, unsigned long long resolve) {
  struct open_how how = {.flags = O_PATH, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
  for (int tries = 1;; tries++) {
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (fd >= 0) return fd;
    /* Kubelet rotates a Secret by swapping a link and removing the old folder, which a lookup can run into. */
    if ((errno != ENOENT && errno != EAGAIN) || tries == TRIES) fail("file", errno);
  }
}

static int open_regular(int found) {
  struct stat file;
  struct statfs file_system;
  if (fstat(found, &file) != 0 || fstatfs(found, &file_system) != 0) fail("file", errno);
  /* The kernel's own files look regular, and show root what they would not show the pod. */
  bool is_kernels = file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC;
  if (!S_ISREG(file.st_mode) || is_kernels) fail("kind", EINVAL);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", found);
  int fd = open(path, O_RDONLY);
  if (fd < 0) fail("file", errno);
  return fd;
}

void run_reader(const struct order *order, int connection) {
  agent = connection;
  prctl(PR_SET_NAME, "nsprobe-reader");
  const char *failed_check;
  int process = open_process(order, &failed_check);
  if (process < 0) fail(failed_check, errno);
  int root = openat(process, "root", O_PATH);
  if (root < 0) fail("process", errno);
  if (drop_privileges() != 0) fail("capset", errno);

  int folder = find(root, "/run/nsprobe", RESOLVE_IN_ROOT);
  int fd = open_regular(find(folder, order->path, RESOLVE_BENEATH));
  static char bytes[MAX_FILE_BYTES + 1];
  size_t length = 0;
  for (ssize_t got; (got = read(fd, bytes + length, sizeof bytes - length)) != 0;) {
    if (got < 0) fail("file", errno);
    length += (size_t)got;
    if (length > MAX_FILE_BYTES) fail("file", EFBIG);
  }
  dprintf(agent, "read 0 %zu\n", length);
  _exit(write(agent, bytes, length) == (ssize_t)length ? 0 : 1);
}
