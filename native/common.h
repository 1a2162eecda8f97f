#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Returns a number from 1 to `max`, or 0. `text` may be NULL. */
unsigned long long parse_number(const char *text, unsigned long long max);

/* A path that begins with @ is in the abstract namespace. Returns false if it is too long. */
bool unix_address(const char *path, struct sockaddr_un *address);

/* On the monotonic clock. */
long long now_ms(void);
