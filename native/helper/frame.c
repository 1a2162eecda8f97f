/* All that a helper parses. It comes from the agent: an app's bytes are only ever copied. */
#include "frame.h"

#include <arpa/inet.h>
#include <string.h>

static bool parse_address(struct frame *frame) {
  char text[INET6_ADDRSTRLEN] = {0};
  memcpy(text, frame->payload, frame->header.length);
  if (strlen(text) != frame->header.length) return false;
  in_port_t port = htons((in_port_t)frame->header.second);
  union address *address = &frame->address;
  memset(address, 0, sizeof *address);
  if (inet_pton(AF_INET, text, &address->v4.sin_addr) == 1) {
    address->v4.sin_family = AF_INET;
    address->v4.sin_port = port;
    return true;
  }
  address->v6.sin6_family = AF_INET6;
  address->v6.sin6_port = port;
  return inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1;
}

static bool is_valid(const struct header *header) {
  if (header->stream == 0) return false;
  switch (header->type) {
    case OPEN:
      return header->length < INET6_ADDRSTRLEN && header->detail <= (ONLY_KNOCK | TELL_CONNECT) &&
             header->first >= 1 && header->first <= MAX_TIMEOUT_MS && header->second >= 1 && header->second <= 65535;
    case READ:
      return header->length <= MAX_FILE_NAME && header->detail <= TCP6_TABLE && header->first >= 1 &&
             header->first <= MAX_TIMEOUT_MS;
    case SEND:
      return header->length >= 1 && header->length <= MAX_PAYLOAD;
    case CREDIT:
      return header->length == 0 && header->first <= RECEIVE_WINDOW + MIN_DATA_COST;
    case PROCEED:
    case FINISH:
    case CLOSE:
    case BEAT:
      return header->length == 0;
    default:
      return false;
  }
}

enum parsed parse_frame(const char *bytes, size_t length, struct frame *frame) {
  if (length < sizeof frame->header) return PARSED_NOTHING;
  memcpy(&frame->header, bytes, sizeof frame->header);
  if (!is_valid(&frame->header)) return PARSED_MALFORMED;
  if (length - sizeof frame->header < frame->header.length) return PARSED_NOTHING;
  frame->payload = bytes + sizeof frame->header;
  return frame->header.type != OPEN || parse_address(frame) ? PARSED_FRAME : PARSED_MALFORMED;
}
