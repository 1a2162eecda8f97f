/* All the text that the launcher reads from the agent. Nothing here makes a system call. */
#define _GNU_SOURCE
#include "order.h"

#include <limits.h>
#include <string.h>

#include "../common.h"

/* Copies the next word, if it has that length and only those characters. */
static bool take_word(char **rest, char *to, size_t length, const char *characters) {
  const char *word = strsep(rest, " ");
  if (!word || strlen(word) != length || strspn(word, characters) != length) return false;
  memcpy(to, word, length);
  return true;
}

static bool take_container(char **rest, struct order *order) {
  return take_word(rest, order->pod_uid, POD_UID_LENGTH, "0123456789abcdef-") &&
         take_word(rest, order->container_id, CONTAINER_ID_LENGTH, "0123456789abcdef");
}

static bool parse_arguments(char *rest, enum arguments arguments, struct order *order) {
  if (arguments == NOTHING) return rest == NULL;
  if (arguments == A_CONTAINER) return take_container(&rest, order) && rest == NULL;
  order->pid = (pid_t)parse_number(strsep(&rest, " "), INT_MAX);
  if (order->pid == 0) return false;
  if (arguments == A_PID) return rest == NULL;
  order->start_time = parse_number(strsep(&rest, " "), LLONG_MAX);
  if (order->start_time == 0 || !take_container(&rest, order)) return false;
  if (arguments == A_PROCESS) return rest == NULL;
  if (!rest || !*rest || strlen(rest) > MAX_PATH_LENGTH || strpbrk(rest, " \n")) return false;
  memcpy(order->path, rest, strlen(rest));
  return true;
}

bool parse_order(const char *bytes, size_t length, const struct order_kind *kinds, struct order *order) {
  char line[MAX_ORDER_BYTES];
  if (length == 0 || length > sizeof line || bytes[length - 1] != '\n' || memchr(bytes, '\0', length)) return false;
  memcpy(line, bytes, length);
  line[length - 1] = '\0';

  memset(order, 0, sizeof *order);
  char *rest = line;
  const char *name = strsep(&rest, " ");
  for (order->kind = kinds; order->kind->name; order->kind++) {
    if (strcmp(name, order->kind->name) == 0) return parse_arguments(rest, order->kind->arguments, order);
  }
  return false;
}

/* The systemd driver writes a UID with underscores. */
static bool names_pod(const char *text, const char *pod_uid) {
  if (strncmp(text, "pod", 3) != 0) return false;
  for (int i = 0; i < POD_UID_LENGTH; i++) {
    if ((text[3 + i] == '_' ? '-' : text[3 + i]) != pod_uid[i]) return false;
  }
  return true;
}

static bool is_below_pod(const char *cgroups, const char *at, const char *pod_uid) {
  for (; at > cgroups && *at != '\n'; at--) {
    if (names_pod(at, pod_uid)) return true;
  }
  return false;
}

bool is_in_container(const char *cgroups, const struct order *order) {
  for (const char *at = cgroups; (at = strstr(at, order->container_id)); at++) {
    const char *after = at + CONTAINER_ID_LENGTH;
    if (strncmp(after, ".scope", 6) == 0) after += 6;
    bool is_whole = at > cgroups && strchr("/-:", at[-1]) && (*after == '/' || *after == '\n');
    /* CRI-O's monitor carries the container's ID, but is no part of the container. */
    bool is_monitor = at - cgroups >= 7 && strncmp(at - 7, "conmon-", 7) == 0;
    if (is_whole && !is_monitor && is_below_pod(cgroups, at, order->pod_uid)) return true;
  }
  return false;
}
