/* Tells the agent's health from its `beat` file. A port would not do: a flood or a NetworkPolicy can close that. */
#define _GNU_SOURCE
#include "health.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../common.h"

/* Under the timeout of the chart's probes, and twenty times the agent's beat. */
enum { AWAIT_MS = 10 * 1000, LOOK_EVERY_MS = 100 };

/* The file is one line: a number, and "ready" or "unready". The text lasts until the next call. */
static const char *read_line(int file) {
  static char text[32];
  ssize_t length = pread(file, text, sizeof text - 1, 0);
  text[length < 0 ? 0 : length] = '\0';
  return text;
}

long long read_beat(int file) { return atoll(read_line(file)); }

static bool has_beaten(int file) {
  static long long first = -1;
  if (first < 0) first = read_beat(file);
  return read_beat(file) != first;
}

static bool is_ready(int file) {
  const char *word = strchr(read_line(file), ' ');
  return word && strncmp(word, " ready\n", 7) == 0;
}

static int await(bool (*holds)(int file), const char *failure) {
  prctl(PR_SET_NAME, "nsprobe-client");
  const char *path = getenv("NSPROBE_STATE_DIR");
  /* Such an agent leaves no beat, and must not be found unhealthy for that. */
  if (!path || !*path) return 0;
  int file = -1;
  for (long long until = now_ms() + AWAIT_MS; now_ms() < until; usleep(LOOK_EVERY_MS * 1000)) {
    /* Kubelet may ask before the supervisor has made it. */
    if (file < 0) file = openat(open(path, O_RDONLY | O_DIRECTORY), "beat", O_RDONLY);
    if (file >= 0 && holds(file)) return 0;
  }
  /* This process may have been starved for the whole time. */
  if (file >= 0 && holds(file)) return 0;
  if (file < 0) fprintf(stderr, "nsprobe: cannot read the beat in %s\n", path);
  else fprintf(stderr, "nsprobe: %s for %d s\n", failure, AWAIT_MS / 1000);
  return 1;
}

int await_beat(void) { return await(has_beaten, "the agent's event loop has not turned"); }

int await_ready(void) { return await(is_ready, "the agent has not listed its node's pods, or not reached its launcher,"); }
