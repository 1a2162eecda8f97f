/*
 * Feeds the launcher's parser valid orders, and the same orders damaged. Usage: fuzz-order SEED ROUNDS
 * A valid order must give back what was put in, and whatever else is accepted must be an order too.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <string.h>

#include "../../../native/launcher/order.h"
#include "damage.h"

static size_t write_order(char *text, const struct order *order) {
  if (order->verb == PING) return (size_t)sprintf(text, "ping\n");
  if (order->verb == STOPPER) return (size_t)sprintf(text, "stopper\n");
  if (order->verb == WATCH) return (size_t)sprintf(text, "watch %d\n", order->pid);
  const char *form = order->verb == HELPER ? "helper %d %llu %s\n" : "file %d %llu %s %s\n";
  return (size_t)sprintf(text, form, order->pid, order->start_time, order->container_id, order->path);
}

static void make_order(struct order *order) {
  memset(order, 0, sizeof *order);
  order->verb = below(5);
  if (order->verb == PING || order->verb == STOPPER) return;
  order->pid = (pid_t)up_to(INT_MAX);
  if (order->verb == WATCH) return;
  if (order->verb == READER) memset(order->path, "a./"[below(3)], up_to(MAX_PATH_LENGTH));
  order->start_time = (unsigned long long)up_to(INT_MAX) * up_to(UINT_MAX);
  for (int i = 0; i < CONTAINER_ID_LENGTH; i++) order->container_id[i] = "0123456789abcdef"[below(16)];
}

/* From a copy of just that size, so that the sanitizer sees a read past its end. */
static bool parse_line(size_t length, struct order *order) {
  char *copy = memcpy(malloc(length), line, length);
  bool is_order = parse_order(copy, length, order);
  free(copy);
  return is_order;
}

static void try_cgroups(const char *id) {
  static const char *const forms[] = {"0::/kubepods/%s\n", "4:cpu:/a/crio-%s.scope/b\n", "0::/a.slice:cri:%s\n"};
  size_t length = (size_t)sprintf(line, forms[below(3)], id);
  REQUIRE(is_in_container(line, id));
  for (unsigned times = up_to(4); times > 0; times--) length = damage(length);
  char *copy = strndup(line, length);
  REQUIRE(!is_in_container(copy, id) || strstr(copy, id));
  free(copy);
  sprintf(line, below(2) ? "0::/crio-conmon-%s.scope\n" : "0::/%s0\n", id);
  REQUIRE(!is_in_container(line, id));
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  unsigned long outcomes[2] = {0};
  srand48(atol(argv[1]));
  for (long rounds = atol(argv[2]); rounds > 0; rounds--) {
    struct order wanted, got;
    make_order(&wanted);
    size_t length = write_order(line, &wanted);
    REQUIRE(parse_line(length, &got) && memcmp(&got, &wanted, sizeof got) == 0);
    for (unsigned times = up_to(4); times > 0; times--) length = damage(length);
    bool is_order = parse_line(length, &got);
    outcomes[is_order]++;
    if (is_order) {
      char again[sizeof line];
      /* Only zeros before a number can be lost. */
      REQUIRE(write_order(again, &got) <= length && again[0] == line[0]);
      REQUIRE(got.verb == PING || got.verb == STOPPER || got.pid > 0);
      REQUIRE(got.verb != HELPER || strspn(got.container_id, "0123456789abcdef") == CONTAINER_ID_LENGTH);
    }
    if (wanted.verb == HELPER) try_cgroups(wanted.container_id);
  }
  printf("%lu %lu\n", outcomes[0], outcomes[1]);
  return 0;
}
