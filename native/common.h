#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { MAX_PASSED_FDS = 2 };

/* Room for the descriptors of one message, aligned as the kernel needs it. */
union passed_fds {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

/* Returns a number from 1 to `max`, or 0. `text` may be NULL. */
unsigned long long parse_number(const char *text, unsigned long long max);

/* A path that begins with @ is in the abstract namespace. Returns false if it is too long. */
bool unix_address(const char *path, struct sockaddr_un *address);

/* Sends a short line whole, as one message, with descriptors attached. Returns an errno. */
int send_line(int socket, const char *line, const int *fds, size_t fd_count);
