#define _GNU_SOURCE
#include "common.h"

#include <errno.h>
#include <string.h>

unsigned long long parse_number(const char *text, unsigned long long max) {
  unsigned long long value = 0;
  for (; text && *text; text++) {
    if (*text < '0' || *text > '9' || value > max / 10) return 0;
    value = value * 10 + (unsigned)(*text - '0');
    if (value > max) return 0;
  }
  return value;
}

bool unix_address(const char *path, struct sockaddr_un *address) {
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  bool is_abstract = path[0] == '@';
  if (strlen(path) + (is_abstract ? 0 : 1) > sizeof address->sun_path) return false;
  memcpy(address->sun_path, path, strlen(path));
  if (is_abstract) address->sun_path[0] = '\0';
  return true;
}

int send_line(int socket, const char *line, const int *fds, size_t fd_count) {
  union passed_fds passed = {.bytes = {0}};
  struct iovec data = {.iov_base = (char *)line, .iov_len = strlen(line)};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (fd_count > 0) {
    size_t size = fd_count * sizeof *fds;
    passed.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&passed.header), fds, size);
    message.msg_control = passed.bytes;
    message.msg_controllen = CMSG_SPACE(size);
  }
  ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
  if (sent < 0) return errno;
  return (size_t)sent == data.iov_len ? 0 : EPIPE;
}
