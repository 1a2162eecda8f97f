/* All the text that the launcher reads from those it does not trust. Nothing here makes a system call. */
#define _GNU_SOURCE
#include "order.h"

#include <limits.h>
#include <string.h>

#include "../common.h"

static bool is_container_id(const char *text) {
  return text && strlen(text) == CONTAINER_ID_LENGTH && strspn(text, "0123456789abcdef") == CONTAINER_ID_LENGTH;
}

bool parse_order(const char *bytes, size_t length, struct order *order) {
  char line[MAX_ORDER_BYTES];
  if (length == 0 || length > sizeof line || bytes[length - 1] != '\n' || memchr(bytes, '\0', length)) return false;
  memcpy(line, bytes, length);
  line[length - 1] = '\0';

  memset(order, 0, sizeof *order);
  if (strcmp(line, "ping") == 0 || strcmp(line, "stopper") == 0) {
    order->verb = line[0] == 'p' ? PING : STOPPER;
    return true;
  }
  char *rest = line;
  const char *verb = strsep(&rest, " ");
  order->pid = (pid_t)parse_number(strsep(&rest, " "), INT_MAX);
  if (strcmp(verb, "watch") == 0) {
    order->verb = WATCH;
    return order->pid != 0 && rest == NULL;
  }
  order->start_time = parse_number(strsep(&rest, " "), LLONG_MAX);
  const char *id = strsep(&rest, " ");
  if (order->pid == 0 || order->start_time == 0 || !is_container_id(id)) return false;
  memcpy(order->container_id, id, CONTAINER_ID_LENGTH);
  if (strcmp(verb, "helper") == 0) {
    order->verb = HELPER;
    return rest == NULL;
  }
  order->verb = READER;
  if (strcmp(verb, "file") != 0 || !rest || !*rest || strlen(rest) > MAX_PATH_LENGTH || strpbrk(rest, " \n")) return false;
  memcpy(order->path, rest, strlen(rest));
  return true;
}

bool is_in_container(const char *cgroups, const char *container_id) {
  for (const char *at = cgroups; (at = strstr(at, container_id)); at++) {
    const char *after = at + CONTAINER_ID_LENGTH;
    if (strncmp(after, ".scope", 6) == 0) after += 6;
    bool is_whole = at > cgroups && strchr("/-:", at[-1]) && (*after == '/' || *after == '\n');
    /* CRI-O's monitor carries the container's ID, but is no part of the container. */
    bool is_monitor = at - cgroups >= 7 && strncmp(at - 7, "conmon-", 7) == 0;
    if (is_whole && !is_monitor) return true;
  }
  return false;
}
