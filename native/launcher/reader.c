/*
 * Reads one file beneath a container's /run/nsprobe, as that container's user. It is a process of its own, since a file
 * system can hang.
 */
#define _GNU_SOURCE
#include "reader.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "../sandbox/filter.h"
#include "../sandbox/privilege.h"
#include "process.h"
#include "volumes.h"

enum { MAX_FILE_BYTES = 64 * 1024, MAX_GROUPS = 4096, TRIES = 3 };
/* A second more than the agent waits. */
enum { LIFE_SECONDS = 6 };

static void say(const char *step, int error, size_t length) {
  char line[64];
  (void)!write(STDOUT_FILENO, line, (size_t)snprintf(line, sizeof line, "%s %d %zu\n", step, error, length));
}

static _Noreturn void fail(const char *step, int error) {
  say(step, error, 0);
  _exit(1);
}

/* These calls report no error, but a second one gives the ID that holds. */
static void act_as_user(uid_t user) {
  setfsuid(user);
  if ((uid_t)setfsuid(user) != user) fail("user", EPERM);
}

/* From here on the kernel lets it read what that process could, without the process's capabilities. */
static void act_as(int process) {
  static gid_t groups[MAX_GROUPS];
  const char *status = read_start(process, "status");
  const char *users = strstr(status, "\nUid:"), *own_groups = strstr(status, "\nGid:");
  char *rest = strstr(status, "\nGroups:");
  unsigned user, group;
  if (!users || sscanf(users, " Uid: %*u %*u %*u %u", &user) != 1) fail("process", ESRCH);
  if (!own_groups || sscanf(own_groups, " Gid: %*u %*u %*u %u", &group) != 1 || !rest) fail("process", ESRCH);
  size_t count = 0;
  for (rest += strlen("\nGroups:"); *(rest += strspn(rest, " \t")) != '\n';) {
    if (count == MAX_GROUPS) fail("file", E2BIG);
    groups[count++] = (gid_t)strtoul(rest, &rest, 10);
  }
  if (setgroups(count, groups) != 0) fail("user", errno);
  setfsgid(group);
  if ((gid_t)setfsgid(group) != group) fail("user", EPERM);
  act_as_user(user);
}

/* O_PATH only finds the file. Really opening a device or a FIFO could block, or have an effect. */
static int find(int folder, const char *path, unsigned long long flags, unsigned long long resolve) {
  struct open_how how = {.flags = O_PATH | flags, .resolve = resolve | RESOLVE_NO_MAGICLINKS};
  for (int tries = 1;; tries++) {
    int fd = (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
    if (fd >= 0) return fd;
    /* Kubelet rotates a Secret by swapping a link and removing the old folder, which a lookup can run into. */
    if ((errno != ENOENT && errno != EAGAIN) || tries == TRIES) fail("file", errno);
  }
}

static struct stat stat_of(int found) {
  struct stat file;
  if (fstat(found, &file) != 0) fail("file", errno);
  return file;
}

/* Returns its owner. */
static uid_t require_regular(int found) {
  struct stat file = stat_of(found);
  struct statfs file_system;
  if (fstatfs(found, &file_system) != 0) fail("file", errno);
  /* The kernel's own files look regular, and show the reader what they would not show the pod. */
  bool is_kernels = file_system.f_type == PROC_SUPER_MAGIC || file_system.f_type == SYSFS_MAGIC;
  if (!S_ISREG(file.st_mode) || is_kernels) fail("kind", EINVAL);
  return file.st_uid;
}

/* It can then only read. The rest fails without killing it, since the C library's own calls vary by release. */
static int install_filter(void) {
  struct sock_filter filter[] = {
      LOAD_CALL,
      ALLOW_IF(SYS_read),
      ALLOW_IF(SYS_write),
      ALLOW_IF(SYS_close),
      ALLOW_IF(SYS_brk),
      ALLOW_IF(SYS_setfsuid),
      ALLOW_IF(SYS_exit_group),
      SKIP_UNLESS(SYS_fcntl, 4),
      LOAD(args[1]),
      ALLOW_IF(F_GETFL),
      DENY,
      SKIP_UNLESS(SYS_openat, 3),
      LOAD(args[2]),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_ACCMODE | O_CREAT | O_TRUNC, 1, 0),
      ALLOW,
      DENY,
  };
  return INSTALL(filter);
}

static int open_found(int found, uid_t owner, int process, const struct order *order) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", found);
  int fd = open(path, O_RDONLY), error = errno;
  if (fd >= 0) return fd;
  /* A pod may keep its own Secret from its app, with mode 0400, and still name it in a probe. */
  if (error != EACCES || !is_in_own_volume(found, process, order->pod_uid)) fail("file", error);
  act_as_user(owner);
  fd = open(path, O_RDONLY);
  if (fd < 0) fail("file", errno);
  return fd;
}

void run_reader(const struct order *order) {
  alarm(LIFE_SECONDS);
  prctl(PR_SET_NAME, "nsprobe-reader");
  const char *failed_check;
  int process = open_process(order, &failed_check);
  if (process < 0) fail(failed_check, errno);
  int root = openat(process, "root", O_PATH);
  if (root < 0) fail("process", errno);
  act_as(process);
  if (keep_capabilities(1U << CAP_SETUID) != 0) fail("capset", errno);

  int folder = find(root, "/run/nsprobe", O_NOFOLLOW, RESOLVE_IN_ROOT);
  if (S_ISLNK(stat_of(folder).st_mode)) fail("link", ELOOP);
  int found = find(folder, order->path, 0, RESOLVE_BENEATH);
  uid_t owner = require_regular(found);
  if (install_filter() != 0) fail("seccomp", errno);

  int fd = open_found(found, owner, process, order);
  static char bytes[MAX_FILE_BYTES + 1];
  size_t length = 0;
  for (ssize_t got; (got = read(fd, bytes + length, sizeof bytes - length)) != 0;) {
    if (got < 0) fail("file", errno);
    length += (size_t)got;
    if (length > MAX_FILE_BYTES) fail("file", EFBIG);
  }
  say("read", 0, length);
  _exit(write(STDOUT_FILENO, bytes, length) == (ssize_t)length ? 0 : 1);
}
