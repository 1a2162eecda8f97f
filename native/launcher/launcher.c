/*
 * The launcher: the one process that keeps SYS_ADMIN and SYS_PTRACE. It does not trust the agent.
 *
 * Each connection brings one order (order.h), and is answered with an errno on a line. What an order starts lasts until
 * the agent closes the connection, so nothing outlives the agent. The launcher never waits for the agent, and leaves
 * all that a pod could make slow to a child.
 */
#define _GNU_SOURCE
#include "launcher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common.h"
#include "../helper/confine.h"
#include "../helper/helper.h"
#include "process.h"
#include "reader.h"

enum { MAX_CLIENTS = 2000, BACKLOG = 1024, EXIT_USAGE = 2, EXIT_REFUSED = 4 };
/* For the whole node. Two stoppers are the agent's and doctor's, and a third may be on its way out. */
static const int max_running[] = {[PING] = MAX_CLIENTS, [HELPER] = 512, [WATCH] = 1024, [STOPPER] = 3, [READER] = 400};

struct client {
  int fd;      /* -1 once it has been dropped */
  bool served; /* its order has been carried out, so anything more from it is a goodbye */
  enum verb verb;
  pid_t child; /* 0 if there is none, or it has been reaped */
  int pidfd;   /* -1 unless it watches a process */
};

/* An entry stays until its child has been reaped, so a child that is slow to die still counts. */
static struct client clients[MAX_CLIENTS];
static int client_count;
static char **stopper_command;

static void answer(int fd, int error) {
  char line[16];
  snprintf(line, sizeof line, "%d\n", error);
  send(fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void drop(struct client *client) {
  if (client->child > 0) kill(client->child, SIGKILL);
  close(client->fd);
  close(client->pidfd);
  client->fd = client->pidfd = -1;
}

/* The child dies with the launcher. */
static pid_t fork_child(void) {
  pid_t launcher = getpid(), child = fork();
  if (child != 0) return child;
  sigset_t none;
  sigemptyset(&none);
  if (sigprocmask(SIG_SETMASK, &none, NULL) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) _exit(1);
  if (getppid() != launcher) _exit(1);
  return 0;
}

static _Noreturn void become_helper(const struct order *order, int channel, int lifeline) {
  if (dup2(channel, CHANNEL) < 0 || dup2(lifeline, REQUESTS) < 0 || close_all_but(CHANNEL, REQUESTS) != 0) _exit(1);
  const char *failed_check;
  int namespace = open_namespace(order, &failed_check);
  if (namespace < 0) fail_to_start(failed_check);
  run_helper(namespace);
}

/* The connection becomes its standard input and output. Every other descriptor closes on exec. */
static _Noreturn void become_stopper(int connection) {
  if (dup2(connection, STDIN_FILENO) < 0 || dup2(connection, STDOUT_FILENO) < 0 || drop_privileges() != 0) _exit(1);
  answer(connection, 0);
  execvp(stopper_command[0], stopper_command);
  perror("cannot start the stopper");
  _exit(1);
}

static _Noreturn void become_reader(const struct order *order, int connection) {
  if (close_all_but(connection, -1) != 0) _exit(1);
  answer(connection, 0);
  run_reader(order, connection);
}

/* Returns an errno. */
static int carry_out(struct client *client, const struct order *order, int channel) {
  int running = 0;
  for (int i = 0; i < client_count; i++) running += clients[i].served && clients[i].verb == order->verb;
  if (running >= max_running[order->verb]) return EMLINK;
  if (order->verb == STOPPER && !stopper_command) return ENOSYS;

  if (order->verb == WATCH) {
    /* Anyone may do this, so there is nothing to check. It is done here only because Node.js cannot. */
    client->pidfd = (int)syscall(SYS_pidfd_open, order->pid, 0);
    if (client->pidfd < 0) return errno;
  } else if (order->verb != PING) {
    pid_t child = fork_child();
    if (child < 0) return errno;
    if (child == 0 && order->verb == HELPER) become_helper(order, channel, client->fd);
    if (child == 0 && order->verb == READER) become_reader(order, client->fd);
    if (child == 0) become_stopper(client->fd);
    client->child = child;
  }
  client->served = true;
  client->verb = order->verb;
  return 0;
}

static void take_order(struct client *client) {
  char bytes[MAX_ORDER_BYTES];
  union passed_fds passed;
  struct iovec data = {.iov_base = bytes, .iov_len = sizeof bytes};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &passed, .msg_controllen = sizeof passed};
  ssize_t length = recvmsg(client->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

  /* The kernel closes the descriptors that do not fit. */
  int fds[MAX_PASSED_FDS] = {-1, -1};
  struct cmsghdr *header = length < 0 ? NULL : CMSG_FIRSTHDR(&message);
  if (header && header->cmsg_type == SCM_RIGHTS) memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));

  struct order order;
  bool is_valid = length > 0 && parse_order(bytes, (size_t)length, &order);
  is_valid = is_valid && (order.verb == HELPER ? fds[1] >= 0 : fds[0] < 0);
  if (is_valid && order.verb == HELPER) {
    /* The process that brought this order is about to exit, so the lifeline takes the place of its connection. */
    close(client->fd);
    client->fd = fds[1];
    fds[1] = -1;
  }
  int error = is_valid ? carry_out(client, &order, fds[0]) : EPROTO;
  close(fds[0]);
  close(fds[1]);
  /* A stopper or a reader answers for itself, so that the answer comes before anything else that it says. */
  if (error != 0 || (order.verb != STOPPER && order.verb != READER)) answer(client->fd, error);
  if (error != 0 || order.verb == PING) drop(client);
}

static void accept_client(int listener, uid_t agent_uid) {
  int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
  if (fd < 0) return;
  struct ucred peer;
  socklen_t size = sizeof peer;
  bool is_known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  if (is_known && (peer.uid == agent_uid || peer.uid == geteuid())) {
    clients[client_count++] = (struct client){.fd = fd, .pidfd = -1};
    return;
  }
  answer(fd, EACCES);
  close(fd);
}

/* Returns false once it has been told to end. */
static bool take_signal(int signals) {
  struct signalfd_siginfo signal;
  if (read(signals, &signal, sizeof signal) != sizeof signal) return true;
  for (pid_t child; (child = waitpid(-1, NULL, WNOHANG)) > 0;) {
    for (struct client *client = clients; client < clients + client_count; client++) {
      if (client->child != child) continue;
      client->child = 0;
      drop(client);
    }
  }
  return signal.ssi_signo == SIGCHLD;
}

static void attend(struct client *client, short connection_events, short pidfd_events) {
  if (pidfd_events != 0) send(client->fd, "exited\n", 7, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (pidfd_events != 0 || (connection_events != 0 && client->served)) drop(client);
  else if (connection_events != 0) take_order(client);
}

static void serve(int listener, int signals, uid_t agent_uid) {
  static struct pollfd polled[2 + 2 * MAX_CLIENTS];
  struct pollfd *of_clients = polled + 2;
  for (;;) {
    polled[0] = (struct pollfd){.fd = signals, .events = POLLIN};
    polled[1] = (struct pollfd){.fd = client_count < MAX_CLIENTS ? listener : -1, .events = POLLIN};
    for (int i = 0; i < client_count; i++) {
      /* What comes after an order is not for the launcher to read, so it waits only for the connection's end. */
      of_clients[2 * i] = (struct pollfd){.fd = clients[i].fd, .events = clients[i].served ? POLLRDHUP : POLLIN};
      of_clients[2 * i + 1] = (struct pollfd){.fd = clients[i].pidfd, .events = POLLIN};
    }
    if (poll(polled, 2 + 2 * (nfds_t)client_count, -1) < 0 && errno != EINTR) return;

    for (int i = 0; i < client_count; i++) attend(&clients[i], of_clients[2 * i].revents, of_clients[2 * i + 1].revents);
    if (polled[0].revents != 0 && !take_signal(signals)) return;
    for (int i = client_count - 1; i >= 0; i--) {
      if (clients[i].fd < 0 && clients[i].child == 0) clients[i] = clients[--client_count];
    }
    if (polled[1].revents != 0) accept_client(listener, agent_uid);
  }
}

/* Anyone who can reach the socket may connect: accept_client() goes by the user. */
static int listen_at(const char *path) {
  struct sockaddr_un address;
  errno = ENAMETOOLONG;
  if (!unix_address(path, &address)) return -1;
  if (path[0] != '@') unlink(path);
  int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  mode_t mask = umask(0);
  bool is_bound = bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
  umask(mask);
  return is_bound && listen(fd, BACKLOG) == 0 ? fd : -1;
}

static int catch_signals(void) {
  sigset_t caught;
  sigemptyset(&caught);
  sigaddset(&caught, SIGCHLD);
  sigaddset(&caught, SIGTERM);
  return sigprocmask(SIG_SETMASK, &caught, NULL) == 0 ? signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC) : -1;
}

/* The usual soft limit is too low for every client to have two descriptors. */
static int raise_descriptor_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return -1;
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(RLIMIT_NOFILE, &limit);
}

int run_launcher(const char *socket_path, uid_t agent_uid, char **stopper) {
  stopper_command = stopper;
  prctl(PR_SET_NAME, "nsprobe-launch");
  /* An agent that runs as root starts its own launcher, which must not outlive it. */
  if (socket_path[0] == '@') prctl(PR_SET_PDEATHSIG, SIGKILL);
  const char *problem = check_privileges();
  if (problem) {
    fprintf(stderr, "nsprobe launcher: %s\n", problem);
    return EXIT_REFUSED;
  }
  int signals = catch_signals(), listener = listen_at(socket_path);
  if (signals < 0 || listener < 0 || raise_descriptor_limit() != 0) {
    fprintf(stderr, "nsprobe launcher: cannot listen at %s: %s\n", socket_path, strerror(errno));
    return EXIT_USAGE;
  }
  dprintf(STDOUT_FILENO, "nsprobe launcher: listening\n");
  serve(listener, signals, agent_uid);

  /* Children left unreaped fall to containerd's shim, which then takes tens of seconds to end the container. */
  for (int i = 0; i < client_count; i++) drop(&clients[i]);
  while (wait(NULL) > 0) continue;
  return 0;
}
