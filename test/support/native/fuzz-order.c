/*
 * Feeds the launcher's parser valid orders, and the same orders damaged. Usage: fuzz-order SEED ROUNDS
 * A valid order must give back what was put in, and whatever else is accepted must be an order too.
 */
#define _GNU_SOURCE
#include <limits.h>
#include <string.h>

#include "../../../native/launcher/order.h"
#include "damage.h"

static const struct order_kind kinds[] = {
    {.name = "nothing", .arguments = NOTHING},
    {.name = "pid", .arguments = A_PID},
    {.name = "enter", .arguments = A_PROCESS},
    {.name = "file", .arguments = A_FILE},
    {.name = "relay", .arguments = A_CONTAINER},
    {0},
};

static size_t write_order(char *text, const struct order *order) {
  static const char *const forms[] = {"%s\n", "%s %d\n", NULL, "%s %d %llu %s %s\n", "%s %d %llu %s %s %s\n"};
  if (order->kind->arguments == A_CONTAINER) {
    return (size_t)sprintf(text, "%s %s %s\n", order->kind->name, order->pod_uid, order->container_id);
  }
  return (size_t)sprintf(text, forms[order->kind->arguments], order->kind->name, order->pid, order->start_time,
                         order->pod_uid, order->container_id, order->path);
}

static void make_order(struct order *order) {
  memset(order, 0, sizeof *order);
  order->kind = &kinds[below(5)];
  if (order->kind->arguments == NOTHING) return;
  bool has_process = order->kind->arguments != A_CONTAINER;
  if (has_process) order->pid = (pid_t)up_to(INT_MAX);
  if (order->kind->arguments == A_PID) return;
  if (order->kind->arguments == A_FILE) memset(order->path, "a./"[below(3)], up_to(MAX_PATH_LENGTH));
  if (has_process) order->start_time = (unsigned long long)up_to(INT_MAX) * up_to(UINT_MAX);
  for (int i = 0; i < POD_UID_LENGTH; i++) order->pod_uid[i] = "0123456789abcdef-"[below(17)];
  for (int i = 0; i < CONTAINER_ID_LENGTH; i++) order->container_id[i] = "0123456789abcdef"[below(16)];
}

/* From a copy of just that size, so that the sanitizer sees a read past its end. */
static bool parse_line(size_t length, struct order *order) {
  char *copy = memcpy(malloc(length), line, length);
  bool is_order = parse_order(copy, length, kinds, order);
  free(copy);
  return is_order;
}

static void try_cgroups(const struct order *order) {
  static const char *const right[] = {
      "0::/kubepods/pod%s/%s\n",
      "4:cpu:/a-pod%s.slice/crio-%s.scope/b\n",
      "0::/a-pod%s.slice:cri:%s\n",
  };
  static const char *const wrong[] = {
      "0::/pod%s/crio-conmon-%s.scope\n",
      "0::/pod%s/%s0\n",
      "0::/pod0%s/%s\n",
      "1:cpu:/pod%s\n0::/%s\n",
      "0::/%2$s/pod%1$s\n",
  };
  size_t length = (size_t)sprintf(line, right[below(3)], order->pod_uid, order->container_id);
  REQUIRE(is_in_container(line, order));
  for (unsigned times = up_to(4); times > 0; times--) length = damage(length);
  char *copy = strndup(line, length);
  REQUIRE(!is_in_container(copy, order) || (strstr(copy, order->container_id) && strstr(copy, "pod")));
  free(copy);
  sprintf(line, wrong[below(5)], order->pod_uid, order->container_id);
  REQUIRE(!is_in_container(line, order));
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
      REQUIRE(got.kind->arguments == NOTHING || got.kind->arguments == A_CONTAINER || got.pid > 0);
      REQUIRE(got.kind->arguments < A_CONTAINER || strspn(got.container_id, "0123456789abcdef") == CONTAINER_ID_LENGTH);
    }
    if (wanted.kind->arguments == A_PROCESS) try_cgroups(&wanted);
  }
  printf("%lu %lu\n", outcomes[0], outcomes[1]);
  return 0;
}
