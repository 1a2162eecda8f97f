#define _GNU_SOURCE
#include "relay.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Three of the agent's beats. */
enum { SILENCE_SECONDS = 30, TRIES = 3 };
static const char SECRETS_FOLDER[] = "/run/nsprobe/";

bool is_relay;

void become_relay(void) {
  is_relay = true;
  prctl(PR_SET_NAME, "nsprobe-relay");
  stay_alive();
}

/* The signal also ends a relay that is blocked in a write which nobody reads. */
void stay_alive(void) { alarm(SILENCE_SECONDS); }

int check_bindable(const union address *address) {
  /* Each system call is costly in a sandbox, and nearly every attempt goes where the last one did. */
  static union address last_held;
  union address any_port = *address;
  any_port.v4.sin_port = 0;
  if (memcmp(&any_port, &last_held, sizeof any_port) == 0) return 0;
  int fd = socket(address->any.sa_family, SOCK_STREAM, 0);
  if (fd < 0) return errno;
  bool is_held = bind(fd, &any_port.any, address->any.sa_family == AF_INET ? sizeof any_port.v4 : sizeof any_port.v6) == 0;
  close(fd);
  if (is_held) last_held = any_port;
  return is_held ? 0 : EPERM;
}

/* The container may hold a service account's token, so no path may lead out of the folder. gVisor has no openat2. */
static int open_secret(const char *path) {
  char real[PATH_MAX];
  if (!realpath(path, real)) return -1;
  errno = EXDEV;
  if (strncmp(real, SECRETS_FOLDER, strlen(SECRETS_FOLDER)) != 0) return -1;
  int fd = open(real, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  struct stat file;
  if (fd < 0 || (fstat(fd, &file) == 0 && S_ISREG(file.st_mode))) return fd;
  close(fd);
  errno = EINVAL;
  return -1;
}

int open_readable(const struct frame *frame) {
  if (frame->header.detail == TCP_TABLE) return open("/proc/net/tcp", O_RDONLY);
  if (frame->header.detail == TCP6_TABLE) return open("/proc/net/tcp6", O_RDONLY);
  char path[sizeof SECRETS_FOLDER + MAX_FILE_NAME];
  snprintf(path, sizeof path, "%s%.*s", SECRETS_FOLDER, (int)frame->header.length, frame->payload);
  /* Kubelet rotates a Secret by swapping a link and removing the old folder, which a lookup can run into. */
  for (int tries = 1;; tries++) {
    int fd = open_secret(path);
    if (fd >= 0 || errno != ENOENT || tries == TRIES) return fd;
  }
}

static void leave(int signal) {
  (void)signal;
  _exit(0);
}

int idle(void) {
  /* Process 1 gets no signal that it does not handle, and must collect any relay that is left to it. */
  signal(SIGTERM, leave);
  signal(SIGINT, leave);
  signal(SIGCHLD, SIG_IGN);
  for (;;) pause();
}
