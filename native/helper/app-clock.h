/*
 * An app's time on one connection. It has its whole timeout, and no more than that on a busy node: the clock stops only
 * while the app may be waiting for nsprobe. The kernel knows when the app's bytes came, however late they are read.
 */
#pragma once

#include <stdint.h>

struct app_clock {
  long long began_ms;
  /* No wait before this time is counted again. */
  long long counted_until_ms;
  long long waited_ms;
  uint32_t timeout_ms;
};

/* Times on the monotonic clock. Neither of the app's is before `counted_until_ms`. */
struct last_heard {
  long long now_ms, bytes_ms, packet_ms;
};

struct app_clock start_clock(uint32_t timeout_ms);

/* Ask before a read, which lets an app that was held up send more at once. */
struct last_heard last_heard(const struct app_clock *clock, int socket);

/* The app has been waiting since its last bytes came, or since it accepted. */
void count_wait(struct app_clock *clock, struct last_heard heard);

long long deadline_ms(const struct app_clock *clock);

/* How much of its timeout the app had used by then. */
uint32_t used_ms(const struct app_clock *clock, long long at_ms);
