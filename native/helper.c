/*
 * nsprobe-helper: opens TCP connections inside one network namespace and hands them to the agent.
 *
 * Descriptor 3 is the agent's Node.js IPC channel and descriptor 4 is the namespace. The helper never reads from
 * or writes to a connection, so nothing that a pod sends reaches it. It exits when the channel closes.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "confine.h"
#include "request.h"

/* A pod has at most 16 probes, each with at most two addresses in flight. */
enum { CHANNEL = 3, NAMESPACE = 4, MAX_PENDING = 64 };
/* Linux doubles it, for its own bookkeeping. */
enum { RECEIVE_BUFFER_BYTES = 16 * 1024 };

struct pending {
  struct request request;
  long long began_ms;
};

/* polled[0] is the channel, and polled[i + 1] is the socket of pending[i]. */
static struct pollfd polled[MAX_PENDING + 1] = {{.fd = CHANNEL, .events = POLLIN}};
static struct pending pending[MAX_PENDING];
static int pending_count;

static long long now_ms(void) {
  struct timespec now;
  if (clock_gettime(CLOCK_MONOTONIC, &now) != 0) _exit(1);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Node.js needs one whole line in each message, with the descriptor, if any, attached. Returns an errno. */
static int send_line(char *line, int length, int fd) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
  } control = {.bytes = {0}};
  struct iovec data = {.iov_base = line, .iov_len = (size_t)length};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (fd >= 0) {
    control.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    message.msg_control = control.bytes;
    message.msg_controllen = sizeof control.bytes;
  }
  ssize_t sent = sendmsg(CHANNEL, &message, MSG_NOSIGNAL);
  if (sent < 0) return errno;
  if (sent != length) _exit(1);
  return 0;
}

/* Reports how `step` ended. Request 0 is the start of the helper itself. */
static void report(unsigned id, const char *step, int error, long long took_ms) {
  char line[128];
  int length = snprintf(line, sizeof line, "[%u,%lld,%d,\"%s\"]\n", id, took_ms, error, step);
  if (send_line(line, length, -1) != 0) _exit(1);
}

static void hand_over(unsigned id, int fd, long long took_ms) {
  char line[128];
  int length = snprintf(line, sizeof line, "{\"cmd\":\"NODE_HANDLE\",\"type\":\"net.Socket\",\"msg\":[%u,%lld,0]}\n", id, took_ms);
  int error = send_line(line, length, fd);
  if (error != 0) report(id, "sendmsg", error, took_ms);
}

/* A connect to a closed port in the ephemeral range can pick that port as its source and reach itself. */
static bool undo_self_connect(int fd, const struct request *request) {
  union address local = {.v6 = {0}};
  socklen_t length = sizeof local;
  if (getsockname(fd, &local.any, &length) != 0) return false;
  if (length != request->address_length || memcmp(&local, &request->address, length) != 0) return false;
  /* Dissolving the connection leaves no TIME_WAIT, which would keep the app from binding its port. */
  struct sockaddr none = {.sa_family = AF_UNSPEC};
  (void)!connect(fd, &none, sizeof none);
  return true;
}

static void finish(const struct request *request, int fd, int error, long long took_ms) {
  if (error == 0 && undo_self_connect(fd, request)) error = ECONNREFUSED;
  if (error == 0 && request->hand_over) {
    hand_over(request->id, fd, took_ms);
  } else {
    /* FIN first: a bare close would reset a server that has already sent a greeting. */
    if (error == 0) shutdown(fd, SHUT_WR);
    report(request->id, "connect", error, took_ms);
  }
  close(fd);
}

static bool has_finished(int fd) {
  struct pollfd entry = {.fd = fd, .events = POLLOUT};
  return ppoll(&entry, 1, &(struct timespec){0}, NULL) > 0;
}

static int connect_error(int fd) {
  int error;
  socklen_t length = sizeof error;
  if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length) != 0) _exit(1);
  return error;
}

static void begin(const struct request *request) {
  if (pending_count == MAX_PENDING) {
    report(request->id, "queue", ENOBUFS, 0);
    return;
  }
  int fd = socket(request->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (fd < 0) {
    report(request->id, "socket", errno, 0);
    return;
  }
  /* Unread bytes count against the agent's memory, and a pod can raise its namespace's default to gigabytes. */
  int receive_bytes = RECEIVE_BUFFER_BYTES;
  if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &receive_bytes, sizeof receive_bytes) != 0) _exit(1);
  if (connect(fd, &request->address.any, request->address_length) != 0 && errno != EINPROGRESS) {
    finish(request, fd, errno, 0);
  } else if (has_finished(fd)) {
    /* The usual case. It takes the app no time, however long a busy node kept the helper from looking. */
    finish(request, fd, connect_error(fd), 0);
  } else {
    pending[pending_count++] = (struct pending){.request = *request, .began_ms = now_ms()};
    polled[pending_count] = (struct pollfd){.fd = fd, .events = POLLOUT};
  }
}

static void read_requests(void) {
  static struct line_reader reader;
  char bytes[1024];
  ssize_t count = read(CHANNEL, bytes, sizeof bytes);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (count <= 0) _exit(0);
  for (ssize_t i = 0; i < count; i++) {
    struct request request;
    enum parsed parsed = feed(&reader, bytes[i], &request);
    if (parsed == PARSED_MALFORMED) _exit(2);
    if (parsed == PARSED_REQUEST) begin(&request);
  }
}

/* A connect times out only if a poll that began after its deadline found it unfinished, so a pause here harms none. */
static void settle(long long polled_at_ms) {
  for (int i = pending_count - 1; i >= 0; i--) {
    struct pollfd *entry = &polled[i + 1];
    if (entry->revents == 0 && polled_at_ms < pending[i].began_ms + pending[i].request.timeout_ms) continue;
    int error = entry->revents != 0 ? connect_error(entry->fd) : ETIMEDOUT;
    finish(&pending[i].request, entry->fd, error, now_ms() - pending[i].began_ms);
    *entry = polled[pending_count--];
    pending[i] = pending[pending_count];
  }
}

static struct timespec until_first_deadline(long long from_ms) {
  long long wait_ms = MAX_TIMEOUT_MS;
  for (int i = 0; i < pending_count; i++) {
    long long left_ms = pending[i].began_ms + pending[i].request.timeout_ms - from_ms;
    if (left_ms < wait_ms) wait_ms = left_ms < 0 ? 0 : left_ms;
  }
  return (struct timespec){.tv_sec = wait_ms / 1000, .tv_nsec = wait_ms % 1000 * 1000000};
}

int main(void) {
  const char *failed_step = confine(NAMESPACE, CHANNEL);
  report(0, failed_step ? failed_step : "start", failed_step ? errno : 0, 0);
  if (failed_step) return 1;
  for (;;) {
    long long polled_at_ms = now_ms();
    struct timespec wait = until_first_deadline(polled_at_ms);
    if (ppoll(polled, (nfds_t)pending_count + 1, pending_count ? &wait : NULL, NULL) < 0) {
      if (errno == EINTR) continue;
      _exit(1);
    }
    settle(polled_at_ms);
    if (polled[0].revents != 0) read_requests();
  }
}
