/* What the kernel tells of the agent and of its container. */
#define _GNU_SOURCE
#include "vitals.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common.h"

/* For no limit, cgroup v1 shows a number far above this, and v2 a word. */
static const long long MAX_LIMIT = 1LL << 50;

/* Returns the start of a file, in a buffer that the next call reuses. It is empty if the file cannot be read. */
static const char *read_start(const char *path) {
  static char text[512];
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
  text[length < 0 ? 0 : length] = '\0';
  if (fd >= 0) close(fd);
  return text;
}

bool read_vitals(pid_t pid, struct vitals *vitals) {
  char path[64];
  long long user, system, resident, shared;
  snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, pid);
  /* The second field is the command's name, in parentheses. The times are the 14th and 15th. */
  const char *name_end = strrchr(read_start(path), ')');
  const char *fields = ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lld %lld";
  if (!name_end || sscanf(name_end, fields, &vitals->state, &user, &system) != 3) return false;
  snprintf(path, sizeof path, "/proc/%d/statm", pid);
  if (sscanf(read_start(path), "%*s %lld %lld", &resident, &shared) != 2) return false;
  vitals->cpu_ms = (user + system) * 1000 / sysconf(_SC_CLK_TCK);
  vitals->memory_bytes = (resident - shared) * sysconf(_SC_PAGESIZE);
  return true;
}

long long memory_limit(void) {
  long long limit = (long long)parse_number(getenv("NSPROBE_MEMORY_LIMIT"), MAX_LIMIT);
  if (limit == 0) limit = atoll(read_start("/sys/fs/cgroup/memory.max"));
  if (limit == 0) limit = atoll(read_start("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
  return limit <= MAX_LIMIT ? limit : 0;
}

bool is_log_blocked(void) {
  struct pollfd log = {.fd = STDOUT_FILENO, .events = POLLOUT};
  return poll(&log, 1, 0) == 0;
}
