#define _GNU_SOURCE
#include "orders.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../helper/helper.h"
#include "../sandbox/node-filter.h"
#include "../sandbox/privilege.h"
#include "process.h"
#include "reader.h"
#include "tunnel.h"

static struct commands commands;

void answer(int connection, int error) {
  char line[16];
  snprintf(line, sizeof line, "%d\n", error);
  send(connection, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A child that may wait on a pod must not hold other orders' connections open meanwhile. */
static void accept_order(void) {
  if (close_all_above(STDOUT_FILENO) != 0) _exit(1);
  answer(STDOUT_FILENO, 0);
}

static void become_helper(const struct order *order) {
  accept_order();
  const char *failed_check;
  int namespace = open_namespace(order, &failed_check);
  if (namespace < 0) fail_to_start(failed_check);
  run_helper(namespace);
}

static void become_reader(const struct order *order) {
  accept_order();
  run_reader(order);
}

/* It keeps standard error, for its log. Every other descriptor closes on exec. */
static void become_stopper(const struct order *order) {
  (void)order;
  answer(STDOUT_FILENO, commands.stopper ? 0 : ENOSYS);
  if (!commands.stopper) _exit(1);
  exec_for_runtime(commands.stopper);
  perror("cannot start the stopper");
  _exit(1);
}

static void become_tunnel(const struct order *order) { run_tunnel(order, commands.opener); }

/* Anyone may do this, so there is nothing to check. It is done here only because Node.js cannot. */
static int watch_for_exit(const struct order *order) { return (int)syscall(SYS_pidfd_open, order->pid, 0); }

const struct order_kind *order_kinds(struct commands given) {
  static const struct order_kind kinds[] = {
      {"ping", NOTHING, .max_running = 1},
      {"helper", A_PROCESS, .max_running = 512, .become = become_helper},
      {"relay", A_CONTAINER, .max_running = 512, .become = become_tunnel},
      {"watch", A_PID, .max_running = 1024, .open = watch_for_exit},
      {"file", A_FILE, .max_running = 400, .become = become_reader},
      /* The agent's, doctor's, and one that may be on its way out. */
      {"stopper", NOTHING, .max_running = 3, .become = become_stopper},
      {0},
  };
  commands = given;
  return kinds;
}
