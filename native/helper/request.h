#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

enum { MAX_TIMEOUT_MS = 2147483647 };

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};

struct request {
  unsigned id;
  bool hand_over;
  union address address;
  socklen_t address_length;
  unsigned timeout_ms;
};

struct line_reader {
  char line[128];
  size_t length;
};

enum parsed { PARSED_NOTHING, PARSED_REQUEST, PARSED_MALFORMED };

/*
 * Takes the next byte from the agent. A request is a line: "ID VERB ADDRESS PORT TIMEOUT_MS". The verb dial asks for a
 * socket, and knock only for whether the connection is accepted.
 */
enum parsed feed(struct line_reader *reader, char byte, struct request *request);
