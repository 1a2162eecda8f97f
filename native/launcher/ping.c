#define _GNU_SOURCE
#include "ping.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../common.h"

int ping(const char *socket_path) {
  /* So that `ps` shows only helpers as helpers. */
  prctl(PR_SET_NAME, "nsprobe-client");
  struct sockaddr_un address;
  if (!unix_address(socket_path, &address)) return ENAMETOOLONG;
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0) return errno;
  if (send(fd, "ping\n", 5, MSG_NOSIGNAL) < 0) return errno;
  char first = 0;
  return read(fd, &first, 1) == 1 && first == '0' ? 0 : EPROTO;
}
