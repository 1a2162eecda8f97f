#define _GNU_SOURCE
#include "tunnel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../sandbox/filter.h"
#include "../sandbox/node-filter.h"
#include "../sandbox/privilege.h"
#include "orders.h"
#include "websocket.h"

/* An opener is Node.js, of which the launcher's memory holds only a few. */
enum { OPENERS_AT_ONCE = 2, TURNS_FD = 3, MAX_OPENING_BYTES = 1024 };
/* Unread bytes count against the launcher's memory, and the pod chooses how many it sends. */
enum { SOCKET_BUFFER_BYTES = 64 * 1024 };

/* An empty file. To have a turn is to hold a lock on one of its bytes, which the kernel frees when the holder ends. */
static int turns = -1;

int prepare_tunnels(void) {
  turns = memfd_create("turns", MFD_CLOEXEC);
  return turns < 0 ? -1 : 0;
}

static _Noreturn void refuse(int error) {
  answer(STDOUT_FILENO, error);
  _exit(1);
}

static _Noreturn void become_opener(int channel, char **opener, pid_t tunnel) {
  struct flock turn = {.l_type = F_WRLCK, .l_start = tunnel % OPENERS_AT_ONCE, .l_len = 1};
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != tunnel) _exit(EIO);
  if (dup2(channel, STDIN_FILENO) < 0 || dup2(channel, STDOUT_FILENO) < 0) _exit(EIO);
  if (fcntl(TURNS_FD, F_SETLKW, &turn) == 0) exec_for_runtime(opener);
  perror("cannot start the relay's opener");
  _exit(EIO);
}

/* Returns what the opener wrote. */
static char *ask_opener(const struct order *order, char **opener) {
  static char opening[MAX_OPENING_BYTES];
  int ends[2], status;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) refuse(errno);
  dprintf(ends[0], "%s %s", order->pod_uid, order->container_id);
  shutdown(ends[0], SHUT_WR);
  pid_t tunnel = getpid(), child = fork();
  if (child < 0) refuse(errno);
  if (child == 0) become_opener(ends[1], opener, tunnel);
  close(ends[1]);
  ssize_t length = recv(ends[0], opening, sizeof opening - 1, MSG_WAITALL);
  close(ends[0]);
  if (waitpid(child, &status, 0) != child || !WIFEXITED(status)) refuse(EIO);
  if (WEXITSTATUS(status) != 0 || length <= 0) refuse(WEXITSTATUS(status) != 0 ? WEXITSTATUS(status) : EIO);
  return opening;
}

/* The runtime serves its streams on the node's loopback. The address is the runtime's word, and never the agent's. */
static int dial_in_node(const char *ip, int port) {
  struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons((in_port_t)port)};
  struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = v4.sin_port};
  bool is_v4 = inet_pton(AF_INET, ip, &v4.sin_addr) == 1;
  if (!is_v4 && inet_pton(AF_INET6, ip, &v6.sin6_addr) != 1) return -1;
  int node = open("/proc/1/ns/net", O_RDONLY);
  if (node < 0 || setns(node, CLONE_NEWNET) != 0 || close(node) != 0) return -1;
  int fd = socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM, 0);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
  setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BUFFER_BYTES}, sizeof(int));
  int result = is_v4 ? connect(fd, (struct sockaddr *)&v4, sizeof v4) : connect(fd, (struct sockaddr *)&v6, sizeof v6);
  return result == 0 ? fd : -1;
}

/* It is in the node's network from here on, so it may make no other socket and connect none. */
static int install_filter(void) {
  struct sock_filter filter[] = {
      LOAD_CALL,
      ALLOW_IF(SYS_ppoll),
      ALLOW_IF(SYS_read),
      ALLOW_IF(SYS_write),
      ALLOW_IF(SYS_sendto),
      ALLOW_IF(SYS_restart_syscall), /* after a stop or a cgroup freeze */
      ALLOW_IF(SYS_exit_group),
      KILL,
  };
  return INSTALL(filter);
}

void run_tunnel(const struct order *order, char **opener) {
  prctl(PR_SET_NAME, "nsprobe-tunnel");
  if (!opener) refuse(ENOSYS);
  /* It may wait long for its turn, and must not hold other orders' connections open meanwhile. */
  if (dup2(turns, TURNS_FD) < 0 || fcntl(TURNS_FD, F_SETFD, 0) != 0 || close_all_above(TURNS_FD) != 0) refuse(errno);

  char *request = ask_opener(order, opener), ip[INET6_ADDRSTRLEN];
  int port, line_length = 0;
  if (sscanf(request, "%45s %5d\n%n", ip, &port, &line_length) != 2 || close_all_above(STDOUT_FILENO) != 0) refuse(EIO);
  int stream = dial_in_node(ip, port);
  if (stream < 0) refuse(ECONNREFUSED);
  if (keep_capabilities(0) != 0 || install_filter() != 0) refuse(errno);
  if (!open_websocket(stream, request + line_length)) refuse(ECONNREFUSED);
  answer(STDOUT_FILENO, 0);
  copy_over_websocket(stream);
  _exit(0);
}
