/* Tells a frozen agent from a starved one, and sees the memory limit coming. It does no I/O. */
#include "watch.h"

#include <stddef.h>

enum {
  /* The rest is for the kernel's memory, and for what is allocated between two samples. */
  MEMORY_PERCENT = 85,
  /* About as fast as a process can fill fresh pages. */
  FASTEST_BYTES_PER_MS = 1024 * 1024,
  MIN_SAMPLE_MS = 5,
  MAX_SAMPLE_MS = 200,
  /* A longer gap means that the supervisor was held up too, and knows nothing of that time. */
  MAX_GAP_MS = 500,
};

static long long memory_left(const struct sample *sample) {
  return sample->memory_limit / 100 * MEMORY_PERCENT - sample->vitals.memory_bytes;
}

const char *judge(struct watch *watch, const struct sample *sample) {
  const struct vitals *now = &sample->vitals;
  if (sample->beat == 0) return NULL;
  /* A stopped agent is frozen. One that waits for a CPU, a disk or its log would gain nothing from a restart. */
  bool is_asleep = now->state == 'T' || (now->state == 'S' && !sample->is_log_blocked);
  if (sample->beat != watch->beat) {
    watch->beat = sample->beat;
    watch->at_beat = *now;
    watch->asleep_ms = 0;
  } else if (is_asleep) {
    watch->asleep_ms += sample->ms_since_last < MAX_GAP_MS ? sample->ms_since_last : MAX_GAP_MS;
  }
  watch->grown_bytes = now->memory_bytes - watch->at_beat.memory_bytes;

  if (sample->memory_limit > 0 && memory_left(sample) <= 0) return "memory";
  if (now->cpu_ms - watch->at_beat.cpu_ms + watch->asleep_ms < watch->freeze_ms) return NULL;
  return now->state == 'T' ? "stopped" : "freeze";
}

long long next_sample_ms(const struct sample *sample) {
  long long ms = sample->memory_limit > 0 ? memory_left(sample) / FASTEST_BYTES_PER_MS : MAX_SAMPLE_MS;
  if (ms < MIN_SAMPLE_MS) return MIN_SAMPLE_MS;
  return ms < MAX_SAMPLE_MS ? ms : MAX_SAMPLE_MS;
}
