/* Decides which processes an order may name, and which network namespaces a helper may enter. */
#define _GNU_SOURCE
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { START_TIME_FIELD = 22 };

static struct stat node_namespace, own_namespace;

const char *check_privileges(void) {
  if (getpid() == 1) return "only this container's processes are visible: set hostPID";
  if (stat("/proc/1/ns/net", &node_namespace) != 0) {
    return "cannot look at the node's processes: it needs SYS_PTRACE, no AppArmor profile, and SELinux's type spc_t";
  }
  int fd = open("/proc/self/ns/net", O_RDONLY);
  if (fd < 0 || fstat(fd, &own_namespace) != 0 || setns(fd, CLONE_NEWNET) != 0) {
    return "cannot call setns: it needs SYS_ADMIN, and a seccomp profile that allows that call";
  }
  close(fd);
  return NULL;
}

const char *read_start(int folder, const char *name) {
  static char text[64 * 1024];
  int fd = openat(folder, name, O_RDONLY);
  ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
  text[length < 0 ? 0 : length] = '\0';
  close(fd);
  return text;
}

static unsigned long long start_time_in(const char *stat) {
  /* The second field is the command's name, in parentheses, and may hold any character. */
  const char *space = strrchr(stat, ')');
  for (int field = 2; space && field < START_TIME_FIELD; field++) space = strchr(space + 1, ' ');
  return space ? strtoull(space + 1, NULL, 10) : 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int refuse(const char **failed_check, const char *check, int error) {
  *failed_check = check;
  errno = error;
  return -1;
}

/* This and the next run in a new child, which soon ends or closes all else. So nothing is closed here. */
int open_process(const struct order *order, const char **failed_check) {
  char path[32];
  snprintf(path, sizeof path, "/proc/%d", order->pid);
  /* This descriptor stays with the one process, even if its PID passes to another. */
  int process = open(path, O_RDONLY | O_DIRECTORY);
  if (process < 0) return refuse(failed_check, "process", errno);
  if (start_time_in(read_start(process, "stat")) != order->start_time) return refuse(failed_check, "process", ESRCH);
  if (!is_in_container(read_start(process, "cgroup"), order)) return refuse(failed_check, "container", EPERM);
  return process;
}

int open_namespace(const struct order *order, const char **failed_check) {
  int process = open_process(order, failed_check);
  if (process < 0) return -1;
  struct stat namespace;
  int fd = openat(process, "ns/net", O_RDONLY);
  if (fd < 0 || fstat(fd, &namespace) != 0) return refuse(failed_check, "process", errno);
  if (is_same_file(&namespace, &node_namespace)) return refuse(failed_check, "node namespace", EPERM);
  if (is_same_file(&namespace, &own_namespace)) return refuse(failed_check, "own namespace", EPERM);
  return fd;
}
