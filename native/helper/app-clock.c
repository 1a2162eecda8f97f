#define _GNU_SOURCE
#include "app-clock.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "../common.h"

struct app_clock start_clock(uint32_t timeout_ms) {
  long long now = now_ms();
  return (struct app_clock){.began_ms = now, .counted_until_ms = now, .timeout_ms = timeout_ms};
}

static long long later_of(long long one, long long other) { return one > other ? one : other; }

struct last_heard last_heard(const struct app_clock *clock, int socket) {
  long long now = now_ms(), earliest = clock->counted_until_ms;
  struct tcp_info info = {0};
  socklen_t size = sizeof info;
  /* The kernel counts in ticks of a millisecond or more, so a shorter time is not worth a call. */
  if (now - earliest > 1) getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  long long bytes_ms = later_of(now - info.tcpi_last_data_recv, earliest);
  return (struct last_heard){now, bytes_ms, later_of(now - info.tcpi_last_ack_recv, bytes_ms)};
}

void count_wait(struct app_clock *clock, struct last_heard heard) {
  clock->waited_ms += heard.now_ms - heard.bytes_ms;
  clock->counted_until_ms = heard.now_ms;
}

long long deadline_ms(const struct app_clock *clock) { return clock->began_ms + clock->waited_ms + clock->timeout_ms; }

uint32_t used_ms(const struct app_clock *clock, long long at_ms) {
  return (uint32_t)(later_of(at_ms, clock->counted_until_ms) - clock->began_ms - clock->waited_ms);
}
