/* The helper's way to the agent: frames on standard input and output. The helper ends when either does. */
#pragma once

#include "frame.h"

enum { EXIT_MALFORMED = 2 };

/* Reads once, and calls `take` with each frame that is then whole. */
void read_frames(void (*take)(const struct frame *));

/* Where the next frame's payload goes, with room for MAX_PAYLOAD. */
char *next_payload(void);

/* Queues a frame. Its payload is already at next_payload(). */
void queue_frame(struct header header);
void queue_failure(uint32_t stream, const char *step, int error, uint32_t app_ms);

/* Sends the queue in one write, so that a reply and its end wake the agent once. It waits for a stalled agent. */
void flush_frames(void);
