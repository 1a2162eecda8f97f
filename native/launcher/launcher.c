/*
 * The launcher: the one process that keeps its capabilities. It does not trust the agent.
 *
 * Each connection brings one order (orders.c), and is answered with an errno on a line. What an order starts lasts until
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
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common.h"
#include "orders.h"
#include "process.h"
#include "tunnel.h"
#include "volumes.h"

enum { MAX_CLIENTS = 2000, BACKLOG = 1024, LONGEST_WAIT_MS = 20, EXIT_USAGE = 2, EXIT_REFUSED = 4 };

struct client {
  int fd;                          /* -1 once it has been dropped */
  const struct order_kind *served; /* NULL until its order has been carried out */
  pid_t child;                     /* 0 if there is none, or it has been reaped */
  int awaited;                     /* what its order opened, or -1 */
};

/* An entry stays until its child has been reaped, so a child that is slow to die still counts. */
static struct client *clients;
static int client_count;
static const struct order_kind *kinds;

static void drop(struct client *client) {
  if (client->child > 0) kill(client->child, SIGKILL);
  close(client->fd);
  close(client->awaited);
  client->fd = client->awaited = -1;
}

/* The child dies with the launcher, and has the connection as its standard input and output. */
static pid_t fork_child(int connection) {
  pid_t launcher = getpid(), child = fork();
  if (child != 0) return child;
  sigset_t none;
  sigemptyset(&none);
  signal(SIGALRM, SIG_DFL);
  if (sigprocmask(SIG_SETMASK, &none, NULL) != 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) _exit(1);
  if (getppid() != launcher || dup2(connection, STDIN_FILENO) < 0 || dup2(connection, STDOUT_FILENO) < 0) _exit(1);
  return 0;
}

/* Returns an errno. */
static int carry_out(struct client *client, const struct order *order) {
  const struct order_kind *kind = order->kind;
  int running = 0;
  for (int i = 0; i < client_count; i++) running += clients[i].served == kind;
  if (running >= kind->max_running) return EMLINK;

  if (kind->open) {
    client->awaited = kind->open(order);
    if (client->awaited < 0) return errno;
    client->served = kind;
  } else if (kind->become) {
    pid_t child = fork_child(client->fd);
    if (child < 0) return errno;
    if (child == 0) kind->become(order);
    client->child = child;
    client->served = kind;
  }
  return 0;
}

static void take_order(struct client *client) {
  char bytes[MAX_ORDER_BYTES];
  /* With no room for them, the kernel closes any descriptors that were sent. */
  ssize_t length = recv(client->fd, bytes, sizeof bytes, MSG_DONTWAIT);
  struct order order;
  int error = length > 0 && parse_order(bytes, (size_t)length, kinds, &order) ? carry_out(client, &order) : EPROTO;
  /* A child answers for itself, so that the answer comes before anything else that it says. */
  if (client->child == 0) answer(client->fd, error);
  if (!client->served) drop(client);
}

static void accept_client(int listener, uid_t agent_uid) {
  int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
  if (fd < 0) return;
  struct ucred peer;
  socklen_t size = sizeof peer;
  bool is_known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
  if (is_known && (peer.uid == agent_uid || peer.uid == geteuid())) {
    clients[client_count++] = (struct client){.fd = fd, .awaited = -1};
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

static void attend(struct client *client, short connection_events, short awaited_events) {
  if (awaited_events != 0 || (connection_events != 0 && client->served)) drop(client);
  else if (connection_events != 0) take_order(client);
}

static void ignore(int signal) { (void)signal; }

/*
 * A client can send a socket that lingers, and whoever closes that last waits as long as the client chose. A read or a
 * close of the connection does so, without ever taking the socket. Any signal ends the wait.
 */
static void interrupt_waits(bool is_on) {
  struct timeval every = {.tv_usec = is_on ? LONGEST_WAIT_MS * 1000 : 0};
  setitimer(ITIMER_REAL, &(struct itimerval){.it_interval = every, .it_value = every}, NULL);
}

/* Children do not get it, or each of hundreds of helpers would keep a copy of its own. */
static void *unshared_array(size_t count, size_t size) {
  void *array = mmap(NULL, count * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return array != MAP_FAILED && madvise(array, count * size, MADV_DONTFORK) == 0 ? array : NULL;
}

static void serve(int listener, int signals, uid_t agent_uid) {
  struct pollfd *polled = unshared_array(2 + 2 * MAX_CLIENTS, sizeof *polled);
  clients = unshared_array(MAX_CLIENTS, sizeof *clients);
  if (!polled || !clients) return;
  struct pollfd *of_clients = polled + 2;
  for (;;) {
    polled[0] = (struct pollfd){.fd = signals, .events = POLLIN};
    polled[1] = (struct pollfd){.fd = client_count < MAX_CLIENTS ? listener : -1, .events = POLLIN};
    for (int i = 0; i < client_count; i++) {
      /* What comes after an order is not for the launcher to read, so it waits only for the connection's end. */
      of_clients[2 * i] = (struct pollfd){.fd = clients[i].fd, .events = clients[i].served ? POLLRDHUP : POLLIN};
      of_clients[2 * i + 1] = (struct pollfd){.fd = clients[i].awaited, .events = POLLIN};
    }
    interrupt_waits(false);
    if (poll(polled, 2 + 2 * (nfds_t)client_count, -1) < 0 && errno != EINTR) return;
    interrupt_waits(true);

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
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
  return sigprocmask(SIG_SETMASK, &caught, NULL) == 0 ? signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC) : -1;
}

/* The usual soft limit is too low for every client to have two descriptors. */
static int raise_descriptor_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return -1;
  limit.rlim_cur = limit.rlim_max;
  return setrlimit(RLIMIT_NOFILE, &limit);
}

static struct commands commands_in(char **words) {
  char **separator = words;
  while (*separator && strcmp(*separator, "--relays") != 0) separator++;
  char **opener = *separator && separator[1] ? separator + 1 : NULL;
  *separator = NULL;
  return (struct commands){.stopper = *words ? words : NULL, .opener = opener};
}

int run_launcher(const char *socket_path, uid_t agent_uid, char **words) {
  kinds = order_kinds(commands_in(words));
  note_runtime();
  prctl(PR_SET_NAME, "nsprobe-launch");
  /* Its children inherit this, so none can be traced once it has given up its capabilities. */
  prctl(PR_SET_DUMPABLE, 0);
  /* An agent that runs as root starts its own launcher, which must not outlive it. */
  if (socket_path[0] == '@') prctl(PR_SET_PDEATHSIG, SIGKILL);
  const char *problem = check_privileges();
  if (problem) {
    fprintf(stderr, "nsprobe launcher: %s\n", problem);
    return EXIT_REFUSED;
  }
  int signals = catch_signals(), listener = listen_at(socket_path);
  if (signals < 0 || listener < 0 || raise_descriptor_limit() != 0 || prepare_tunnels() != 0) {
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
