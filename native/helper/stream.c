#define _GNU_SOURCE
#include "stream.h"

#include <errno.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common.h"
#include "channel.h"
#include "netlink.h"
#include "relay.h"

enum {
  /* Linux doubles it, for its own bookkeeping. */
  RECEIVE_BUFFER_BYTES = 16 * 1024,
  /* An app that has sent this much at once may have filled that buffer, and be waiting. */
  FULL_READ_BYTES = 8 * 1024,
};

static void release(struct stream *stream) {
  close(stream->socket);
  if (stream->has_used_unsent) madvise(stream->unsent, SEND_WINDOW, MADV_DONTNEED);
  stream->state = FREE;
}

static void fail(struct stream *stream, const char *step, int error) {
  queue_failure(stream->id, step, error, used_ms(&stream->clock, now_ms()));
  release(stream);
}

static void tell(const struct stream *stream, struct header header, long long at_ms) {
  header.stream = stream->id;
  header.first = used_ms(&stream->clock, at_ms);
  queue_frame(header);
}

/* The app may have been waiting for nsprobe since it last sent something. A sandbox does not tell when that was. */
static void count_wait_for_us(struct stream *stream) {
  struct last_heard heard = last_heard(&stream->clock, stream->socket);
  long long counted_until_ms = stream->clock.counted_until_ms;
  if (is_relay) heard.bytes_ms = stream->read_at_ms > counted_until_ms ? stream->read_at_ms : counted_until_ms;
  count_wait(&stream->clock, heard);
}

/* Returns how many bytes are dealt with. An error is left for the next read, which first gives what the app has said. */
static size_t send_some(struct stream *stream, const char *bytes, size_t length) {
  /* Nagle's algorithm would hold a second small write back, and most connections have only one. */
  if (stream->has_sent && !stream->has_no_delay) {
    setsockopt(stream->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    stream->has_no_delay = true;
  }
  stream->has_sent = true;
  struct iovec data = {.iov_base = (char *)bytes, .iov_len = length};
  ssize_t sent = sendmsg(stream->socket, &(struct msghdr){.msg_iov = &data, .msg_iovlen = 1}, MSG_NOSIGNAL);
  size_t count = sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : length;
  stream->taken += count;
  if (stream->taken >= SEND_WINDOW / 2) {
    tell(stream, (struct header){TAKEN, .second = (uint32_t)stream->taken}, now_ms());
    stream->taken = 0;
  }
  return count;
}

static void send_unsent(struct stream *stream) {
  if (stream->unsent_length > 0) {
    size_t count = send_some(stream, stream->unsent, stream->unsent_length);
    stream->unsent_length -= count;
    memmove(stream->unsent, stream->unsent + count, stream->unsent_length);
  }
  if (stream->unsent_length == 0 && stream->wants_finish) shutdown(stream->socket, SHUT_WR);
}

static void send_bytes(struct stream *stream, const char *bytes, size_t length) {
  if (stream->taken + stream->unsent_length + length > SEND_WINDOW) _exit(EXIT_MALFORMED);
  size_t count = 0;
  if (stream->state == RELAYING && stream->unsent_length == 0) {
    count_wait_for_us(stream);
    count = send_some(stream, bytes, length);
  }
  if (count == length) return;
  memcpy(stream->unsent + stream->unsent_length, bytes + count, length - count);
  stream->unsent_length += length - count;
  stream->has_used_unsent = true;
}

static void begin_relaying(struct stream *stream) {
  stream->state = RELAYING;
  count_wait_for_us(stream);
  send_unsent(stream);
}

/* Reads until the socket is empty, has ended, or the agent has no more room. */
static void receive(struct stream *stream, short events) {
  while (stream->credit > 0) {
    size_t room = stream->credit < MAX_PAYLOAD ? (size_t)stream->credit : MAX_PAYLOAD;
    struct last_heard heard = last_heard(&stream->clock, stream->socket);
    ssize_t count = read(stream->socket, next_payload(), room);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) {
      tell(stream, (struct header){END, .second = (uint32_t)stream->clock.waited_ms}, heard.packet_ms);
      release(stream);
      return;
    }
    if (count >= FULL_READ_BYTES || (size_t)count == room) count_wait(&stream->clock, heard);
    stream->read_at_ms = heard.now_ms;
    stream->credit -= count < MIN_DATA_COST ? MIN_DATA_COST : (int)count;
    struct header data = {DATA, .length = (uint16_t)count, .second = (uint32_t)stream->clock.waited_ms};
    tell(stream, data, heard.bytes_ms);
    if ((size_t)count < room && events == POLLIN) return;
  }
}

static void on_connected(struct stream *stream) {
  union address local = {.v6 = {0}};
  socklen_t length = sizeof local;
  if (getsockname(stream->socket, &local.any, &length) != 0) _exit(1);
  /* A connect to a closed port in the ephemeral range can pick that port as its source and reach itself. */
  if (memcmp(&local, &stream->address, length) == 0) {
    /* Dissolving the connection leaves no TIME_WAIT, which would keep the app from binding its port. */
    (void)!connect(stream->socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    fail(stream, "connect", ECONNREFUSED);
    return;
  }
  stream->read_at_ms = now_ms();
  enum peer peer = is_relay ? PEER_FOUND : look_for_peer(&stream->address, &local);
  if (peer != PEER_FOUND || stream->flags != 0) {
    tell(stream, (struct header){CONNECTED, .detail = peer, .second = ntohs(local.v4.sin_port)}, now_ms());
  }
  if (stream->flags & ONLY_KNOCK) {
    /* FIN first: a bare close would reset a server that has already sent a greeting. */
    shutdown(stream->socket, SHUT_WR);
    release(stream);
  } else if (peer == PEER_FOUND) {
    begin_relaying(stream);
  } else {
    stream->state = AWAITING_PROCEED;
  }
}

/* A second connect() tells how the first has gone, without waiting. */
static void try_connect(struct stream *stream) {
  const union address *address = &stream->address;
  socklen_t length = address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
  if (connect(stream->socket, &address->any, length) == 0) on_connected(stream);
  else if (errno != EINPROGRESS && errno != EALREADY) fail(stream, "connect", errno);
}

static void open_file(struct stream *stream, const struct frame *frame) {
  stream->state = RELAYING;
  stream->socket = open_readable(frame);
  if (stream->socket < 0) fail(stream, "file", errno);
}

static int check_address(const union address *address) {
  return is_relay && !is_loopback(address) ? check_bindable(address) : check_local(address);
}

void open_stream(struct stream *stream, const struct frame *frame, char *unsent) {
  *stream = (struct stream){
      .state = CONNECTING,
      .id = frame->header.stream,
      .socket = -1,
      .flags = frame->header.detail,
      .address = frame->address,
      .clock = start_clock(frame->header.first),
      .frames_heard = 1,
      .credit = RECEIVE_WINDOW,
      .unsent = unsent,
  };
  if (frame->header.type == READ) {
    open_file(stream, frame);
    return;
  }
  int refusal = check_address(&stream->address);
  if (refusal == 0) stream->socket = socket(stream->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (stream->socket < 0) {
    fail(stream, refusal != 0 ? "address" : "socket", refusal != 0 ? refusal : errno);
    return;
  }
  /* Unread bytes count against nsprobe's memory, and a pod can raise its namespace's default to gigabytes. */
  if (setsockopt(stream->socket, SOL_SOCKET, SO_RCVBUF, &(int){RECEIVE_BUFFER_BYTES}, sizeof(int)) != 0) _exit(1);
  /* The app's time begins here, however long a busy node took over the steps above. */
  stream->clock = start_clock(frame->header.first);
  try_connect(stream);
  /* Within a namespace, the handshake is nearly always over by now. */
  if (stream->state == CONNECTING) try_connect(stream);
}

void take_frame(struct stream *stream, const struct frame *frame) {
  stream->frames_heard++;
  stream->has_told_timeout = false;
  switch (frame->header.type) {
    case SEND:
      send_bytes(stream, frame->payload, frame->header.length);
      break;
    case CREDIT:
      if (is_relay && stream->credit <= 0) count_wait_for_us(stream);
      stream->credit += (int)frame->header.first;
      if (stream->credit > RECEIVE_WINDOW) _exit(EXIT_MALFORMED);
      break;
    case PROCEED:
      if (stream->state == AWAITING_PROCEED) begin_relaying(stream);
      break;
    case FINISH:
      stream->wants_finish = true;
      if (stream->state == RELAYING) send_unsent(stream);
      break;
    case CLOSE:
      release(stream);
      break;
    default:
      _exit(EXIT_MALFORMED);
  }
}

void attend_stream(struct stream *stream, short events, long long polled_at_ms) {
  if (events != 0 && stream->state == CONNECTING) {
    try_connect(stream);
    return;
  }
  if (events != 0 && stream->unsent_length > 0) send_unsent(stream);
  if (events & ~POLLOUT) receive(stream, events);
  /* Only a poll that began after the deadline can show that the app was late, so a pause here harms none. */
  if (polled_at_ms < wake_at_ms(stream)) return;
  struct accept_queue queue;
  if (look_at_queue(&stream->address, &queue)) {
    queue_frame((struct header){QUEUE, .stream = stream->id, .first = queue.waiting, .second = queue.backlog});
  }
  if (stream->state == CONNECTING) {
    fail(stream, "connect", ETIMEDOUT);
  } else {
    tell(stream, (struct header){TIMED_OUT, .second = stream->frames_heard}, now_ms());
    stream->has_told_timeout = true;
  }
}

short events_wanted(const struct stream *stream) {
  if (stream->state == CONNECTING) return POLLOUT;
  if (stream->state != RELAYING) return 0;
  return (stream->credit > 0 ? POLLIN | POLLRDHUP : 0) | (stream->unsent_length > 0 ? POLLOUT : 0);
}

long long wake_at_ms(const struct stream *stream) {
  bool is_apps_turn = stream->state == CONNECTING || (stream->state == RELAYING && !stream->has_told_timeout);
  return is_apps_turn ? deadline_ms(&stream->clock) : LLONG_MAX;
}
