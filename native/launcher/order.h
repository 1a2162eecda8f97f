#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { POD_UID_LENGTH = 36, CONTAINER_ID_LENGTH = 64, MAX_PATH_LENGTH = 255, MAX_ORDER_BYTES = 448 };

/* An order is one line, in one message, on a connection of its own: a name, and then these, parted by spaces. */
enum arguments {
  NOTHING,
  A_PID,       /* PID */
  A_CONTAINER, /* POD_UID CONTAINER_ID */
  A_PROCESS,   /* PID START_TIME POD_UID CONTAINER_ID */
  A_FILE,      /* PID START_TIME POD_UID CONTAINER_ID PATH */
};

struct order;

/* A row of the table in orders.c. An order with neither function is answered, and that is all. */
struct order_kind {
  const char *name;
  enum arguments arguments;
  /* For the whole node. */
  int max_running;
  /* Runs in a new child, whose standard input and output are the connection. It does not return. */
  void (*become)(const struct order *order);
  /* Returns a descriptor, or -1 with errno set. The order ends when that is readable. */
  int (*open)(const struct order *order);
};

struct order {
  const struct order_kind *kind;
  pid_t pid;
  unsigned long long start_time;
  char pod_uid[POD_UID_LENGTH + 1];
  char container_id[CONTAINER_ID_LENGTH + 1];
  char path[MAX_PATH_LENGTH + 1]; /* the kernel, not the parser, keeps it beneath /run/nsprobe */
};

/* Returns false for anything but an order of one of the `kinds`, which end with a row that has no name. */
bool parse_order(const char *bytes, size_t length, const struct order_kind *kinds, struct order *order);

/* Whether the text of /proc/PID/cgroup puts the process in the order's container, and that container in its pod. */
bool is_in_container(const char *cgroups, const struct order *order);
