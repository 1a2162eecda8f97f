#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct vitals {
  /* Of the main thread, as in ps: R runs or waits for a CPU, S sleeps, D waits for a disk, T is stopped. */
  char state;
  long long cpu_ms;
  /* Of the whole process, without the pages of files, which the kernel can take back. */
  long long memory_bytes;
};

/* Returns false if they cannot be read just now. */
bool read_vitals(pid_t pid, struct vitals *vitals);

/* This container's, in bytes, or 0 if it has none. */
long long memory_limit(void);

/* Whether a write to the container's log would block, because the runtime is not reading it. */
bool is_log_blocked(void);
