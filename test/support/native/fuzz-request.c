/*
 * Feeds the request parser valid lines, and the same lines damaged. Usage: fuzz-request SEED ROUNDS
 * A valid line must give back what was put in, and whatever else is accepted must be within bounds.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <string.h>

#include "../../../native/helper/request.h"
#include "damage.h"

static unsigned long outcomes[3];

static size_t write_valid(struct request *request) {
  memset(request, 0, sizeof *request);
  request->id = up_to(0xffffffff);
  request->hand_over = below(2);
  request->timeout_ms = up_to(MAX_TIMEOUT_MS);
  unsigned port = up_to(65535);
  char text[INET6_ADDRSTRLEN];
  union address *address = &request->address;
  if (below(2)) {
    address->v4 = (struct sockaddr_in){AF_INET, htons(port), {(in_addr_t)mrand48()}, {0}};
    request->address_length = sizeof address->v4;
    inet_ntop(AF_INET, &address->v4.sin_addr, text, sizeof text);
  } else {
    address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
    for (int i = 0; i < 8; i++) address->v6.sin6_addr.s6_addr16[i] = below(2) ? 0 : up_to(0xffff);
    request->address_length = sizeof address->v6;
    inet_ntop(AF_INET6, &address->v6.sin6_addr, text, sizeof text);
  }
  const char *verb = request->hand_over ? "dial" : "knock";
  return (size_t)sprintf(line, "%u %s %s %u %u\n", request->id, verb, text, port, request->timeout_ms);
}

/* Stops at a malformed line, as the helper does. */
static enum parsed feed_line(size_t length, struct request *request) {
  struct line_reader reader = {.length = 0};
  enum parsed parsed = PARSED_NOTHING;
  for (size_t i = 0; i < length && parsed != PARSED_MALFORMED; i++) {
    parsed = feed(&reader, line[i], request);
    REQUIRE(reader.length <= sizeof reader.line);
    if (parsed != PARSED_REQUEST) continue;
    int family = request->address.any.sa_family;
    REQUIRE(request->id != 0 && request->address.v4.sin_port != 0);
    REQUIRE(request->timeout_ms >= 1 && request->timeout_ms <= MAX_TIMEOUT_MS);
    REQUIRE(family == AF_INET || family == AF_INET6);
    REQUIRE(request->address_length == (family == AF_INET ? sizeof request->address.v4 : sizeof request->address.v6));
  }
  return parsed;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  srand48(atol(argv[1]));
  for (long rounds = atol(argv[2]); rounds > 0; rounds--) {
    struct request wanted, got;
    size_t length = write_valid(&wanted);
    REQUIRE(feed_line(length, &got) == PARSED_REQUEST);
    REQUIRE(got.id == wanted.id && got.hand_over == wanted.hand_over && got.timeout_ms == wanted.timeout_ms);
    REQUIRE(memcmp(&got.address, &wanted.address, wanted.address_length) == 0);
    for (unsigned times = up_to(4); times > 0; times--) length = damage(length);
    outcomes[feed_line(length, &got)]++;
  }
  printf("%lu %lu %lu\n", outcomes[PARSED_NOTHING], outcomes[PARSED_REQUEST], outcomes[PARSED_MALFORMED]);
  return 0;
}
