/*
 * The helper: opens TCP connections inside one network namespace, to that namespace's own addresses, and copies bytes
 * between them and the agent. frame.h has the protocol. It parses nothing that an app sends.
 */
#define _GNU_SOURCE
#include "helper.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../common.h"
#include "channel.h"
#include "confine.h"
#include "relay.h"
#include "stream.h"

/* A pod has at most 16 probes, each with at most two addresses in flight. */
enum { MAX_STREAMS = 64 };

static struct stream streams[MAX_STREAMS];
static _Alignas(4096) char unsent[MAX_STREAMS][SEND_WINDOW];
/* Every stream from this one on is FREE. */
static int stream_count;

static void dispatch(const struct frame *frame) {
  bool is_for_relay = frame->header.type == BEAT || frame->header.type == READ;
  if (is_for_relay && !is_relay) _exit(EXIT_MALFORMED);
  if (frame->header.type == BEAT) {
    stay_alive();
    return;
  }
  int free_slot = stream_count;
  for (int i = stream_count - 1; i >= 0; i--) {
    if (streams[i].state == FREE) {
      free_slot = i;
    } else if (streams[i].id == frame->header.stream) {
      take_frame(&streams[i], frame);
      return;
    }
  }
  if (frame->header.type != OPEN && frame->header.type != READ) return;
  if (free_slot == MAX_STREAMS) {
    queue_failure(frame->header.stream, "queue", ENOBUFS, 0);
    return;
  }
  if (free_slot == stream_count) stream_count++;
  open_stream(&streams[free_slot], frame, unsent[free_slot]);
}

static void serve_once(void) {
  while (stream_count > 0 && streams[stream_count - 1].state == FREE) stream_count--;
  struct pollfd polled[MAX_STREAMS + 1];
  polled[stream_count] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
  long long wake_at = LLONG_MAX;
  for (int i = 0; i < stream_count; i++) {
    short events = events_wanted(&streams[i]);
    /* A socket that has ended would wake every poll, whatever that asks for. */
    polled[i] = (struct pollfd){.fd = events != 0 ? streams[i].socket : -1, .events = events};
    if (wake_at_ms(&streams[i]) < wake_at) wake_at = wake_at_ms(&streams[i]);
  }
  long long polled_at_ms = now_ms(), wait_ms = wake_at > polled_at_ms ? wake_at - polled_at_ms : 0;
  struct timespec wait = {.tv_sec = wait_ms / 1000, .tv_nsec = wait_ms % 1000 * 1000000};
  if (ppoll(polled, (nfds_t)stream_count + 1, wake_at == LLONG_MAX ? NULL : &wait, NULL) < 0) {
    if (errno == EINTR) return;
    _exit(1);
  }
  /* The agent's frames come first: bytes that it sent during a pause of the helper's show that the app was waiting. */
  if (polled[stream_count].revents != 0) read_frames(dispatch);
  else for (int i = 0; i < stream_count; i++) attend_stream(&streams[i], polled[i].revents, polled_at_ms);
}

void fail_to_start(const char *step) {
  queue_failure(0, step, errno, 0);
  flush_frames();
  _exit(1);
}

void run_helper(int namespace_fd) {
  uint32_t pid = (uint32_t)getpid();
  prctl(PR_SET_NAME, "nsprobe-helper");
  if (namespace_fd == IN_SANDBOX) become_relay();
  const char *failed_step = is_relay ? NULL : confine(namespace_fd);
  if (failed_step) fail_to_start(failed_step);
  queue_frame((struct header){STARTED, .second = pid});
  for (;;) {
    flush_frames();
    serve_once();
  }
}
