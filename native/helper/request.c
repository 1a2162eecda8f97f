#define _GNU_SOURCE
#include "request.h"

#include <arpa/inet.h>
#include <string.h>

#include "../common.h"

static bool parse_address(const char *text, in_port_t port, struct request *request) {
  union address *address = &request->address;
  if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) {
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = port;
    request->address_length = sizeof address->v4;
    return true;
  }
  address->v6.sin6_family = AF_INET6;
  address->v6.sin6_port = port;
  request->address_length = sizeof address->v6;
  return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

static bool parse_fields(char *rest, struct request *request) {
  memset(request, 0, sizeof *request);
  request->id = (unsigned)parse_number(strsep(&rest, " "), 0xffffffff);
  const char *verb = strsep(&rest, " ");
  const char *address = strsep(&rest, " ");
  unsigned port = (unsigned)parse_number(strsep(&rest, " "), 65535);
  request->timeout_ms = (unsigned)parse_number(rest, MAX_TIMEOUT_MS);
  /* With a last field, the ones before it are not NULL. */
  if (request->timeout_ms == 0 || request->id == 0 || port == 0) return false;
  request->hand_over = strcmp(verb, "dial") == 0;
  if (!request->hand_over && strcmp(verb, "knock") != 0) return false;
  return parse_address(address, htons((in_port_t)port), request);
}

enum parsed feed(struct line_reader *reader, char byte, struct request *request) {
  if (byte == '\0' || reader->length == sizeof reader->line) return PARSED_MALFORMED;
  if (byte != '\n') {
    reader->line[reader->length++] = byte;
    return PARSED_NOTHING;
  }
  reader->line[reader->length] = '\0';
  reader->length = 0;
  return parse_fields(reader->line, request) ? PARSED_REQUEST : PARSED_MALFORMED;
}
