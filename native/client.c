/* The launcher's two small clients. They need no privilege. */
#define _GNU_SOURCE
#include "client.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common.h"
#include "helper/helper.h"

static int connect_to(const char *path, int flags) {
  /* So that `ps` shows only helpers as helpers. */
  prctl(PR_SET_NAME, "nsprobe-client");
  struct sockaddr_un address;
  errno = ENAMETOOLONG;
  int fd = unix_address(path, &address) ? socket(AF_UNIX, SOCK_STREAM | flags, 0) : -1;
  return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? fd : -1;
}

int ping(const char *socket_path) {
  int fd = connect_to(socket_path, 0);
  int error = fd < 0 ? errno : send_line(fd, "ping\n", NULL, 0);
  char first = 0;
  if (error == 0 && (read(fd, &first, 1) != 1 || first != '0')) return EPROTO;
  return error;
}

int hand_over_channel(const char *socket_path, const char *request) {
  /* Not blocking, so that requests cannot pile up without end behind a frozen launcher. */
  int fd = connect_to(socket_path, SOCK_NONBLOCK);
  return fd < 0 ? errno : send_line(fd, request, (int[]){CHANNEL, REQUESTS}, 2);
}
