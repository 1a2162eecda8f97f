/*
 * Feeds the helper's parser valid frames, and the same frames damaged. Usage: fuzz-frame SEED ROUNDS
 * A valid frame must give back what was put in, and whatever else is accepted must be within bounds.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <string.h>

#include "../../../native/helper/frame.h"
#include "damage.h"

static uint16_t write_address(char *text, union address *address, unsigned port) {
  if (below(2)) {
    address->v4 = (struct sockaddr_in){AF_INET, htons(port), {(in_addr_t)mrand48()}, {0}};
    return strlen(inet_ntop(AF_INET, &address->v4.sin_addr, text, INET6_ADDRSTRLEN));
  }
  address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
  for (int i = 0; i < 8; i++) address->v6.sin6_addr.s6_addr16[i] = below(2) ? 0 : up_to(0xffff);
  return strlen(inet_ntop(AF_INET6, &address->v6.sin6_addr, text, INET6_ADDRSTRLEN));
}

static size_t write_valid(struct frame *frame) {
  memset(frame, 0, sizeof *frame);
  struct header *header = &frame->header;
  header->type = below(2) ? OPEN : up_to(BEAT);
  header->stream = up_to(0xffffffff);
  if (header->type == OPEN) {
    header->detail = below(4);
    header->first = up_to(MAX_TIMEOUT_MS);
    header->second = up_to(65535);
    header->length = write_address(line + sizeof *header, &frame->address, header->second);
  }
  if (header->type == READ) header->first = up_to(MAX_TIMEOUT_MS);
  if (header->type == SEND || header->type == READ) header->length = up_to(200);
  if (header->type == CREDIT) header->first = up_to(RECEIVE_WINDOW);
  memcpy(line, header, sizeof *header);
  return sizeof *header + header->length;
}

/* From a copy of just that size, so that the sanitizer sees a read past its end. */
static enum parsed parse_line(size_t length, struct frame *frame) {
  char *copy = memcpy(malloc(length), line, length);
  enum parsed parsed = parse_frame(copy, length, frame);
  const struct header *header = &frame->header;
  if (parsed == PARSED_FRAME) {
    REQUIRE(header->stream != 0 && header->type >= OPEN && header->type <= BEAT && header->length <= MAX_PAYLOAD);
    REQUIRE(frame->payload == copy + sizeof *header && sizeof *header + header->length <= length);
  }
  if (parsed == PARSED_FRAME && header->type == OPEN) {
    int family = frame->address.any.sa_family;
    REQUIRE((family == AF_INET || family == AF_INET6) && frame->address.v4.sin_port != 0);
    REQUIRE(header->first >= 1 && header->first <= MAX_TIMEOUT_MS);
  }
  if (parsed == PARSED_FRAME && header->type == READ) REQUIRE(header->length <= MAX_FILE_NAME);
  /* Or the helper would wait for a frame that its buffer cannot hold. */
  if (parsed == PARSED_NOTHING && length >= sizeof *header) REQUIRE(header->length <= MAX_PAYLOAD);
  free(copy);
  return parsed;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  unsigned long outcomes[3] = {0};
  srand48(atol(argv[1]));
  for (long rounds = atol(argv[2]); rounds > 0; rounds--) {
    struct frame wanted, got;
    size_t length = write_valid(&wanted);
    REQUIRE(parse_line(up_to(length - 1), &got) == PARSED_NOTHING);
    REQUIRE(parse_line(length, &got) == PARSED_FRAME && memcmp(&got.header, &wanted.header, sizeof got.header) == 0);
    REQUIRE(got.header.type != OPEN || memcmp(&got.address, &wanted.address, sizeof got.address) == 0);
    for (unsigned times = up_to(4); times > 0; times--) length = damage(length);
    outcomes[parse_line(length, &got)]++;
  }
  printf("%lu %lu %lu\n", outcomes[PARSED_NOTHING], outcomes[PARSED_FRAME], outcomes[PARSED_MALFORMED]);
  return 0;
}
