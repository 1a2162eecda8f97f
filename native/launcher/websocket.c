/* Only the runtime's own framing is parsed here. What the pod sends is copied. */
#define _GNU_SOURCE
#include "websocket.h"

#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { CONTINUATION = 0, BINARY = 2, CLOSE = 8, FIRST_CONTROL = 8, OPCODE = 0x0f, FINAL = 0x80, MASKED = 0x80 };
enum { LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127, MASK_BYTES = 4, MAX_HEAD_BYTES = 4096 };
enum { COMMANDS_INPUT = 0, COMMANDS_OUTPUT = 1, NOT_KNOWN_YET = -1 };
enum { CHUNK_BYTES = 16 * 1024, ROOM_FOR_HEADER = 2 + 2 + MASK_BYTES + 1 };

/* The frame that is being received. */
static struct {
  uint8_t header[10];
  size_t header_length;
  uint64_t payload_left;
  int descriptor;
} incoming;

/* The frame that is being sent. */
static uint8_t outgoing[ROOM_FOR_HEADER + CHUNK_BYTES], *unsent;
static size_t unsent_length;

static bool write_all(int fd, const void *bytes, size_t length) {
  for (ssize_t count; length > 0; bytes = (const char *)bytes + count, length -= (size_t)count) {
    if ((count = write(fd, bytes, length)) <= 0) return false;
  }
  return true;
}

bool open_websocket(int socket, const char *request) {
  static char head[MAX_HEAD_BYTES];
  size_t length = 0;
  if (!write_all(socket, request, strlen(request))) return false;
  /* A byte at a time, since the first frame follows at once. */
  while (length < 4 || memcmp(head + length - 4, "\r\n\r\n", 4) != 0) {
    if (length == sizeof head || read(socket, head + length++, 1) != 1) return false;
  }
  return strncmp(head, "HTTP/1.1 101 ", strlen("HTTP/1.1 101 ")) == 0;
}

static size_t header_bytes_wanted(void) {
  int length = incoming.header_length < 2 ? 0 : incoming.header[1] & ~MASKED;
  return length == LENGTH_IN_8_BYTES ? 10 : length == LENGTH_IN_2_BYTES ? 4 : 2;
}

/* Returns false if the stream is over. */
static bool take_header_byte(uint8_t byte) {
  incoming.header[incoming.header_length++] = byte;
  if (incoming.header_length < header_bytes_wanted()) return true;
  incoming.payload_left = incoming.header_length == 2 ? incoming.header[1] : 0;
  for (size_t i = 2; i < incoming.header_length; i++) incoming.payload_left = incoming.payload_left << 8 | incoming.header[i];
  incoming.header_length = 0;
  int opcode = incoming.header[0] & OPCODE;
  if (opcode != CONTINUATION && opcode < FIRST_CONTROL) incoming.descriptor = NOT_KNOWN_YET;
  return opcode != CLOSE && !(incoming.header[1] & MASKED);
}

/* Passes on the command's output in one write, so that a reply wakes the agent once. All else is dropped. */
static bool receive(int socket) {
  static uint8_t bytes[CHUNK_BYTES];
  ssize_t count = read(socket, bytes, sizeof bytes);
  size_t kept = 0;
  bool goes_on = count > 0;
  for (size_t at = 0; goes_on && at < (size_t)count;) {
    if (incoming.payload_left == 0) {
      goes_on = take_header_byte(bytes[at++]);
      continue;
    }
    bool is_message = (incoming.header[0] & OPCODE) < FIRST_CONTROL;
    size_t piece = (size_t)count - at < incoming.payload_left ? (size_t)count - at : incoming.payload_left;
    if (is_message && incoming.descriptor == NOT_KNOWN_YET) {
      incoming.descriptor = bytes[at];
      piece = 1;
    } else if (is_message && incoming.descriptor == COMMANDS_OUTPUT) {
      memmove(bytes + kept, bytes + at, piece);
      kept += piece;
    }
    at += piece;
    incoming.payload_left -= piece;
  }
  return write_all(STDOUT_FILENO, bytes, kept) && goes_on;
}

/* A mask guards against proxies, and there is none. One of zeros leaves the bytes as they are. */
static bool frame_input(void) {
  ssize_t count = read(STDIN_FILENO, outgoing + ROOM_FOR_HEADER, CHUNK_BYTES);
  if (count <= 0) return false;
  size_t length = (size_t)count + 1;
  bool is_short = length < LENGTH_IN_2_BYTES;
  memset(outgoing, 0, ROOM_FOR_HEADER);
  unsent = is_short ? outgoing + 2 : outgoing;
  unsent[0] = FINAL | BINARY;
  unsent[1] = MASKED | (is_short ? length : LENGTH_IN_2_BYTES);
  if (!is_short) {
    unsent[2] = (uint8_t)(length >> 8);
    unsent[3] = (uint8_t)length;
  }
  outgoing[ROOM_FOR_HEADER - 1] = COMMANDS_INPUT;
  unsent_length = (size_t)(outgoing + ROOM_FOR_HEADER + count - unsent);
  return true;
}

/* It never waits: the command may not read again until its own output has been taken. */
static bool send_some(int socket) {
  ssize_t count = sendto(socket, unsent, unsent_length, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0);
  if (count < 0) return errno == EAGAIN;
  unsent += count;
  unsent_length -= (size_t)count;
  return true;
}

void copy_over_websocket(int socket) {
  for (;;) {
    struct pollfd polled[] = {
        {.fd = socket, .events = POLLIN | (unsent_length > 0 ? POLLOUT : 0)},
        {.fd = unsent_length > 0 ? -1 : STDIN_FILENO, .events = POLLIN},
    };
    if (ppoll(polled, 2, NULL, NULL) < 0 && errno != EINTR) return;
    if (polled[0].revents & ~POLLOUT && !receive(socket)) return;
    if (polled[1].revents != 0 && !frame_input()) return;
    if (unsent_length > 0 && !send_some(socket)) return;
  }
}
