/*
 * Node.js accepts one connection of a socket in each turn of its event loop. When turns are long, one client can keep
 * that socket's queue full, and the kernel then drops everyone's connections. So the port gets many sockets, and the
 * kernel sends all of one address's connections to the same one. Node.js cannot ask for that itself.
 */
#define _GNU_SOURCE
#include "queues.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "../common.h"

enum {
  /* More would part more clients, and let a flood from many addresses take more of each turn. */
  QUEUE_BITS = 5,
  QUEUES = 1 << QUEUE_BITS,
  /* Where in its packet a source address has its last four bytes. */
  IPV4_SOURCE = 12,
  IPV6_SOURCE = 20,
};

/* Returns 0 unless the last such flag is in the chart's form, which has no host. */
static uint16_t port_in(char **command) {
  static const char FLAG[] = "--metrics-address", CHART_FORM[] = "--metrics-address=:";
  const char *last = "";
  for (; *command; command++) {
    if (strncmp(*command, FLAG, strlen(FLAG)) == 0) last = *command;
  }
  if (strncmp(last, CHART_FORM, strlen(CHART_FORM)) != 0) return 0;
  return (uint16_t)parse_number(last + strlen(CHART_FORM), UINT16_MAX);
}

/* For both families, unless the kernel has no IPv6. Returns -1 if it fails. */
static int listen_on(uint16_t port, int is_shared) {
  const int yes = 1, no = 0;
  struct sockaddr_in6 any6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
  struct sockaddr_in any4 = {.sin_family = AF_INET, .sin_port = htons(port)};
  int fd = socket(AF_INET6, SOCK_STREAM, 0);
  bool is_ipv6 = fd >= 0;
  if (is_ipv6) setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  else fd = socket(AF_INET, SOCK_STREAM, 0);
  if (fd < 0) return -1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &is_shared, sizeof is_shared);
  struct sockaddr *address = is_ipv6 ? (struct sockaddr *)&any6 : (struct sockaddr *)&any4;
  if (bind(fd, address, is_ipv6 ? sizeof any6 : sizeof any4) == 0 && listen(fd, 1) == 0) return fd;
  close(fd);
  return -1;
}

/* The multiplier is secret, so that a tenant cannot choose an address that shares kubelet's queue. */
static bool sort_by_source(int listener) {
  uint32_t multiplier;
  if (getrandom(&multiplier, sizeof multiplier, 0) != sizeof multiplier) return false;
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, SKF_NET_OFF),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 4, 0, 2),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + IPV4_SOURCE),
      BPF_STMT(BPF_JMP | BPF_JA, 1),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_NET_OFF + IPV6_SOURCE),
      BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, multiplier | 1),
      BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, 32 - QUEUE_BITS),
      BPF_STMT(BPF_RET | BPF_A, 0),
  };
  struct sock_fprog program = {.len = sizeof steps / sizeof *steps, .filter = steps};
  return setsockopt(listener, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program) == 0;
}

void open_accept_queues(char **command) {
  uint16_t port = port_in(command);
  /* Unshared first, or a second agent would join the first one's port. The agent reports a port that is taken. */
  int alone = port == 0 ? -1 : listen_on(port, false);
  if (alone < 0) return;
  close(alone);

  int listeners[QUEUES], count = 0;
  while (count < QUEUES && (listeners[count] = listen_on(port, true)) >= 0) count++;
  if (count < QUEUES || !sort_by_source(listeners[0])) {
    fprintf(stderr, "nsprobe: port %d gets one queue for all clients (%s)\n", port, strerror(errno));
    while (count > 0) close(listeners[--count]);
    return;
  }
  char names[QUEUES * sizeof ",2147483647"], *end = names;
  for (int index = 0; index < QUEUES; index++) end += sprintf(end, ",%d", listeners[index]);
  setenv("NSPROBE_LISTENERS", names + 1, true);
}
