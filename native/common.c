#define _GNU_SOURCE
#include "common.h"

#include <string.h>
#include <time.h>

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

long long now_ms(void) {
  struct timespec now = {0};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}
