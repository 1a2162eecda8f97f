/*
 * The helper: opens TCP connections inside one network namespace, to that namespace's own addresses, and hands them to
 * the agent. It never reads from or writes to a connection, so nothing that an app sends reaches it.
 */
#define _GNU_SOURCE
#include "helper.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../common.h"
#include "confine.h"
#include "netlink.h"
#include "request.h"

/* A pod has at most 16 probes, each with at most two addresses in flight. */
enum { MAX_PENDING = 64 };
/* Linux doubles it, for its own bookkeeping. */
enum { RECEIVE_BUFFER_BYTES = 16 * 1024 };

struct pending {
  struct request request;
  long long began_ms;
};

/* polled[0] brings requests, and polled[i + 1] is the socket of pending[i]. */
static struct pollfd polled[MAX_PENDING + 1] = {{.fd = REQUESTS, .events = POLLIN}};
static struct pending pending[MAX_PENDING];
static int pending_count;
/* Read before the seccomp filter forbids that. */
static pid_t own_pid;

static long long now_ms(void) {
  struct timespec now;
  if (clock_gettime(CLOCK_MONOTONIC, &now) != 0) _exit(1);
  return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/*
 * Reports how `step` ended, as Node.js needs it: one whole line of JSON in each message. Request 0 is the start of the
 * helper itself.
 */
static void report(unsigned id, const char *step, int error, long long took_ms) {
  char line[128];
  snprintf(line, sizeof line, "[%u,%lld,%d,\"%s\",%d]\n", id, took_ms, error, step, (int)own_pid);
  if (send_line(CHANNEL, line, NULL, 0) != 0) _exit(1);
}

static void hand_over(const struct request *request, const char *step, int fd, long long took_ms) {
  char line[128];
  snprintf(line, sizeof line, "{\"cmd\":\"NODE_HANDLE\",\"type\":\"net.Socket\",\"msg\":[%u,%lld,0,\"%s\",%d]}\n",
           request->id, took_ms, step, (int)own_pid);
  int error = send_line(CHANNEL, line, &fd, 1);
  if (error != 0) report(request->id, "sendmsg", error, took_ms);
}

static void finish(const struct request *request, int fd, int error, long long took_ms) {
  union address local = {.v6 = {0}};
  socklen_t length = sizeof local;
  if (error == 0 && getsockname(fd, &local.any, &length) != 0) _exit(1);
  /* A connect to a closed port in the ephemeral range can pick that port as its source and reach itself. */
  if (error == 0 && memcmp(&local, &request->address, length) == 0) {
    /* Dissolving the connection leaves no TIME_WAIT, which would keep the app from binding its port. */
    (void)!connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    error = ECONNREFUSED;
  }
  static const char *const steps[] = {[PEER_FOUND] = "connect", [ONLY_LISTENER] = "listener", [NO_SOCKET] = "no socket"};
  const char *step = error == 0 ? steps[look_for_peer(&request->address, &local)] : "connect";
  if (error == 0 && request->hand_over) {
    hand_over(request, step, fd, took_ms);
  } else {
    /* FIN first: a bare close would reset a server that has already sent a greeting. */
    if (error == 0) shutdown(fd, SHUT_WR);
    report(request->id, step, error, took_ms);
  }
  close(fd);
}

static bool is_ready(int fd, short events) {
  struct pollfd entry = {.fd = fd, .events = events};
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
  int refusal = check_local(&request->address);
  if (refusal != 0) {
    report(request->id, "address", refusal, 0);
    return;
  }
  int fd = socket(request->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (fd < 0) {
    report(request->id, "socket", errno, 0);
    return;
  }
  /* Unread bytes count against nsprobe's memory, and a pod can raise its namespace's default to gigabytes. */
  int receive_bytes = RECEIVE_BUFFER_BYTES;
  if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &receive_bytes, sizeof receive_bytes) != 0) _exit(1);
  if (connect(fd, &request->address.any, request->address_length) != 0 && errno != EINPROGRESS) {
    finish(request, fd, errno, 0);
  } else if (is_ready(fd, POLLOUT)) {
    /* The usual case. It takes the app no time, however long a busy node kept the helper from looking. */
    finish(request, fd, connect_error(fd), 0);
  } else {
    pending[pending_count++] = (struct pending){.request = *request, .began_ms = now_ms()};
    polled[pending_count] = (struct pollfd){.fd = fd, .events = POLLOUT};
  }
}

static void discard_acknowledgements(void) {
  char bytes[4096];
  if (is_ready(CHANNEL, POLLIN) && read(CHANNEL, bytes, sizeof bytes) == 0) _exit(0);
}

static void read_requests(void) {
  static struct line_reader reader;
  char bytes[1024];
  ssize_t count = read(REQUESTS, bytes, sizeof bytes);
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return;
  if (count <= 0) _exit(0);
  discard_acknowledgements();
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

void fail_to_start(const char *step) {
  report(0, step, errno, 0);
  _exit(1);
}

void run_helper(int namespace_fd) {
  own_pid = getpid();
  prctl(PR_SET_NAME, "nsprobe-helper");
  const char *failed_step = confine(namespace_fd);
  if (failed_step) fail_to_start(failed_step);
  report(0, "start", 0, 0);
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
