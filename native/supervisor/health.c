/* Tells the agent's health from its `beat` file. A port would not do: a flood or a NetworkPolicy can close that. */
#define _GNU_SOURCE
#include "health.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "../common.h"

/* Under the timeout of the chart's liveness probe, and twenty times the agent's beat. */
enum { AWAIT_BEAT_MS = 10 * 1000 };

/* The file is one line: a number, and "ready" or "unready". The text lasts until the next call. */
static const char *read_line(int file) {
  static char text[32];
  ssize_t length = pread(file, text, sizeof text - 1, 0);
  text[length < 0 ? 0 : length] = '\0';
  return text;
}

long long read_beat(int file) { return atoll(read_line(file)); }

/* Ends the process if there is no beat to read. */
static int open_beat(void) {
  prctl(PR_SET_NAME, "nsprobe-client");
  const char *path = getenv("NSPROBE_STATE_DIR");
  /* Such an agent leaves no beat, and must not be found unhealthy for that. */
  if (!path || !*path) exit(0);
  int file = openat(open(path, O_RDONLY | O_DIRECTORY), "beat", O_RDONLY);
  if (file >= 0) return file;
  fprintf(stderr, "nsprobe: cannot read the beat in %s (%s)\n", path, strerror(errno));
  exit(4);
}

int await_beat(void) {
  int file = open_beat();
  long long first = read_beat(file);
  for (long long until = now_ms() + AWAIT_BEAT_MS; read_beat(file) == first; usleep(100 * 1000)) {
    if (now_ms() < until) continue;
    fprintf(stderr, "nsprobe: the agent's event loop has not turned for %d s\n", AWAIT_BEAT_MS / 1000);
    return 1;
  }
  return 0;
}

int is_ready(void) {
  const char *word = strchr(read_line(open_beat()), ' ');
  if (word && strncmp(word, " ready\n", 7) == 0) return 0;
  fprintf(stderr, "nsprobe: the agent has not listed its node's pods, or not reached its launcher: see its log\n");
  return 1;
}
