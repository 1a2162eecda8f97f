/* What the agent and a helper say to each other, over any byte stream. src/transport/frames.ts is the other side. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

enum {
  MAX_PAYLOAD = 16 * 1024,
  /* What the agent may send on a stream beyond what has been TAKEN. */
  SEND_WINDOW = 16 * 1024,
  /* What the helper may send on a stream beyond its CREDIT. */
  RECEIVE_WINDOW = 32 * 1024,
  /* DATA uses up at least this much of that, so that a pod cannot make the agent read a frame for each byte. */
  MIN_DATA_COST = 256,
  MAX_TIMEOUT_MS = 2147483647,
  MAX_FILE_NAME = 255,
};

/* Little-endian, as both architectures are. The payload follows. The agent numbers the streams, from 1. */
struct header {
  uint8_t type, detail;
  uint16_t length;
  uint32_t stream, first, second;
};

/* From the agent. A frame for a stream that has ended is ignored. */
enum {
  OPEN = 1, /* detail: the flags below; first: the timeout in ms; second: the port; payload: the address, as text */
  SEND,     /* payload: bytes for the app. They leave when the connect ends. */
  CREDIT,   /* first: so much of the DATA has been read */
  PROCEED,  /* after a CONNECTED with no PEER_FOUND */
  FINISH,   /* send FIN after the bytes */
  CLOSE,
  /* Only for a relay. A pod keeps its relay through an upgrade, so no frame that exists may change its meaning. */
  READ, /* as OPEN, for a file; detail: an `enum readable`; first: the timeout; payload: a secret's path */
  BEAT, /* the agent is still there */
};
enum readable { SECRET, TCP_TABLE, TCP6_TABLE };
enum { ONLY_KNOCK = 1, TELL_CONNECT = 2 };

/* From the helper. `first` is how much of its timeout the app has used, in ms. FAILED and END end the stream. */
enum {
  STARTED = 16, /* stream 0; second: the helper's PID */
  FAILED,       /* stream 0 is the helper's own start; second: an errno; payload: the name of the step */
  CONNECTED,    /* detail: an `enum peer`; second: the local port. It is left out if it is plain and was not asked for. */
  DATA,         /* second: how long the app has been kept waiting, in ms; payload: its bytes */
  END,          /* second: the same */
  TAKEN,        /* second: so many bytes have gone to the kernel */
  TIMED_OUT,    /* second: how many frames the stream has had from the agent. If it has sent more, this is out of date. */
  QUEUE,        /* before either kind of timeout; first: the listener's unaccepted connections; second: its backlog */
};

/* Whether the namespace holds the other end of a connection. If not, no byte moves until PROCEED. */
enum peer { PEER_FOUND, ONLY_LISTENER, NO_SOCKET };

union address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
};

struct frame {
  struct header header;
  const char *payload;
  union address address; /* for OPEN */
};

enum parsed { PARSED_NOTHING, PARSED_FRAME, PARSED_MALFORMED };

/* Reads the agent's frame at the start of `bytes`, if all of it is there. */
enum parsed parse_frame(const char *bytes, size_t length, struct frame *frame);
