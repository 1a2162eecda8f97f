/* One TCP connection to an app, and the copying of its bytes. */
#pragma once

#include "app-clock.h"
#include "frame.h"

enum state { FREE, CONNECTING, AWAITING_PROCEED, RELAYING };

struct stream {
  enum state state;
  uint32_t id;
  int socket;
  uint8_t flags;
  union address address;
  struct app_clock clock;
  /* When it connected or last read, which a relay goes by for want of the kernel's times. */
  long long read_at_ms;
  uint32_t frames_heard;
  bool has_told_timeout, has_sent, has_no_delay, wants_finish;
  /* How much more DATA the agent has room for. */
  int credit;
  /* SEND_WINDOW bytes on pages of their own, for what the kernel cannot take yet. Most streams never touch them. */
  char *unsent;
  size_t unsent_length;
  bool has_used_unsent;
  /* What the kernel has taken since the agent was last told. */
  size_t taken;
};

/* Each of these may end the stream, which is then FREE. */
void open_stream(struct stream *stream, const struct frame *frame, char *unsent);
void take_frame(struct stream *stream, const struct frame *frame);
/* `events` are from a poll that began at `polled_at_ms`. */
void attend_stream(struct stream *stream, short events, long long polled_at_ms);

/* What to poll its socket for, and until when. */
short events_wanted(const struct stream *stream);
long long wake_at_ms(const struct stream *stream);
