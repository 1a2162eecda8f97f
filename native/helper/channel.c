#include "channel.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MAX_FRAME = sizeof(struct header) + MAX_PAYLOAD };

static char received[MAX_FRAME], queued[2 * MAX_FRAME];
static size_t received_length, queued_length;

void read_frames(void (*take)(const struct frame *)) {
  ssize_t count = read(STDIN_FILENO, received + received_length, sizeof received - received_length);
  if (count < 0 && errno == EINTR) return;
  if (count <= 0) _exit(0);
  received_length += (size_t)count;
  size_t at = 0;
  struct frame frame;
  for (enum parsed parsed; (parsed = parse_frame(received + at, received_length - at, &frame)) != PARSED_NOTHING;) {
    if (parsed == PARSED_MALFORMED) _exit(EXIT_MALFORMED);
    take(&frame);
    at += sizeof frame.header + frame.header.length;
  }
  received_length -= at;
  memmove(received, received + at, received_length);
}

char *next_payload(void) { return queued + queued_length + sizeof(struct header); }

void queue_frame(struct header header) {
  memcpy(queued + queued_length, &header, sizeof header);
  queued_length += sizeof header + header.length;
  if (sizeof queued - queued_length < MAX_FRAME) flush_frames();
}

void queue_failure(uint32_t stream, const char *step, int error, uint32_t app_ms) {
  uint16_t length = (uint16_t)strlen(step);
  memcpy(next_payload(), step, length);
  queue_frame((struct header){FAILED, .length = length, .stream = stream, .first = app_ms, .second = (uint32_t)error});
}

void flush_frames(void) {
  for (size_t at = 0; at < queued_length;) {
    ssize_t count = write(STDOUT_FILENO, queued + at, queued_length - at);
    if (count < 0 && errno != EINTR) _exit(0);
    if (count > 0) at += (size_t)count;
  }
  queued_length = 0;
}
