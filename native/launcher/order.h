#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum { CONTAINER_ID_LENGTH = 64, MAX_PATH_LENGTH = 255, MAX_ORDER_BYTES = 384 };

/* All that the agent can ask of the launcher. An order is one line, in one message, on a connection of its own. */
enum verb {
  PING,    /* "ping" */
  HELPER,  /* "helper PID START_TIME CONTAINER_ID", with two descriptors: the helper's channel, and its lifeline */
  WATCH,   /* "watch PID" */
  STOPPER, /* "stopper" */
  READER,  /* "file PID START_TIME CONTAINER_ID PATH" */
};

struct order {
  enum verb verb;
  pid_t pid;
  unsigned long long start_time;
  char container_id[CONTAINER_ID_LENGTH + 1];
  char path[MAX_PATH_LENGTH + 1]; /* the kernel, not the parser, keeps it beneath /run/nsprobe */
};

/* Returns false for anything but the lines above. */
bool parse_order(const char *bytes, size_t length, struct order *order);

/* Whether the text of /proc/PID/cgroup puts the process in that container's cgroup, or below it. */
bool is_in_container(const char *cgroups, const char *container_id);
