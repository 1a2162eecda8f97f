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

/* The file is one line: a number, and "ready" or why the agent is not. The text lasts until the next call. */
static const char *read_line(int file) {
  static char text[1024];
  ssize_t length = pread(file, text, sizeof text - 1, 0);
  text[length < 0 ? 0 : length] = '\0';
  text[strcspn(text, "\n")] = '\0';
  return text;
}

long long read_beat(int file) { return atoll(read_line(file)); }

static bool has_beaten(int file) {
  static long long first = -1;
  if (first < 0) first = read_beat(file);
  return read_beat(file) != first;
}

static const char *read_state(int file) {
  const char *space = strchr(read_line(file), ' ');
  return space ? space + 1 : "it has not started";
}

static bool is_ready(int file) { return strcmp(read_state(file), "ready") == 0; }

static void say_frozen(int file) {
  (void)file;
  fprintf(stderr, "nsprobe: the agent's event loop has not turned for %d s\n", AWAIT_MS / 1000);
}

static void say_unready(int file) { fprintf(stderr, "nsprobe: the agent is not ready: %s\n", read_state(file)); }

static int await(bool (*holds)(int file), void (*say_why)(int file)) {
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
  else say_why(file);
  return 1;
}

int await_beat(void) { return await(has_beaten, say_frozen); }

int await_ready(void) { return await(is_ready, say_unready); }
