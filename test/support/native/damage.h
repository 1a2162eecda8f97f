/* What the fuzzers share: a line, seeded choices, and ways to damage it. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "not %s for: %s\n", #condition, line), exit(1)))

static char line[640];

static unsigned below(unsigned limit) { return (unsigned)mrand48() % limit; }

/* From 1 to `max`, and often one of the two. */
static unsigned up_to(unsigned max) { return below(4) ? 1 + below(max) : below(2) ? 1 : max; }

static size_t damage(size_t length) {
  static const char telling[] = "\" \n{:.-09";
  size_t at = below(length), count = below(8) ? 1 : below(160);
  char byte = below(2) ? telling[below(sizeof telling)] : (char)below(256);
  if (below(2) && length + count < sizeof line) {
    memmove(line + at + count, line + at, length - at);
    memset(line + at, byte, count);
    return length + count;
  }
  if (below(2) && at + count < length) {
    memmove(line + at, line + at + count, length - at - count);
    return length - count;
  }
  line[at] = byte;
  return length;
}
