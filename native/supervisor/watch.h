#pragma once

#include <stdbool.h>

#include "vitals.h"

/* One agent's health so far. It begins with `freeze_ms` set, and all else zero. */
struct watch {
  long long freeze_ms;
  /* The agent raises this number twice a second, from its event loop. It is 0 until the agent has started. */
  long long beat;
  struct vitals at_beat;
  /* How long it has neither run nor waited for a CPU since then. */
  long long asleep_ms;
  long long grown_bytes;
};

struct sample {
  long long beat;
  struct vitals vitals;
  long long memory_limit;
  bool is_log_blocked;
  long long ms_since_last;
};

/* Returns why the agent must be ended, as "freeze", "stopped" or "memory", or else NULL. */
const char *judge(struct watch *watch, const struct sample *sample);

/* How soon the next sample is due. */
long long next_sample_ms(const struct sample *sample);
