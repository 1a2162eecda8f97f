/* Confines itself as the helper does, then makes the one call that its argument names. Exits with 0 if it survives. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../native/helper/confine.h"

enum { STREAM = SOCK_STREAM | SOCK_NONBLOCK };

/* The filter decides before the kernel looks at the arguments, so most are left at 0, where they do nothing. */
static const struct {
  const char *name;
  long number, args[3];
} calls[] = {
    {"tcp4", SYS_socket, {AF_INET, STREAM}},
    {"tcp6", SYS_socket, {AF_INET6, STREAM}},
    {"close", SYS_close, {-1}},
    {"rcvbuf", SYS_setsockopt, {-1, SOL_SOCKET, SO_RCVBUF}},
    {"filter", SYS_setsockopt, {-1, SOL_SOCKET, SO_ATTACH_FILTER}},
    {"netlink", SYS_socket, {AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK}},
    {"ipoption", SYS_setsockopt, {-1, IPPROTO_IP, SO_RCVBUF}},
    {"udp", SYS_socket, {AF_INET, SOCK_DGRAM | SOCK_NONBLOCK}},
    {"raw", SYS_socket, {AF_INET, SOCK_RAW | SOCK_NONBLOCK}},
    {"unix", SYS_socket, {AF_UNIX, STREAM}},
    {"sctp", SYS_socket, {AF_INET, STREAM, IPPROTO_SCTP}},
    {"blocking", SYS_socket, {AF_INET, SOCK_STREAM}},
    {"openat", SYS_openat, {0}},
    {"execve", SYS_execve, {0}},
    {"setns", SYS_setns, {-1}},
    {"bind", SYS_bind, {-1}},
    {"listen", SYS_listen, {-1}},
    {"kill", SYS_kill, {0}},
    {"nodelay", SYS_setsockopt, {-1, IPPROTO_TCP, TCP_NODELAY}},
    {"tcpoption", SYS_setsockopt, {-1, IPPROTO_TCP, TCP_REPAIR}},
    {"dontneed", SYS_madvise, {0, 0, MADV_DONTNEED}},
    {"advice", SYS_madvise, {0, 0, MADV_REMOVE}},
    {"mmap", SYS_mmap, {0}},
    {"prctl", SYS_prctl, {0}},
};

int main(int argc, char **argv) {
  for (size_t i = 0; argc == 2 && i < sizeof calls / sizeof *calls; i++) {
    if (strcmp(argv[1], calls[i].name) != 0) continue;
    /* Its standard error is about to be closed. */
    if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0) return 1;
    const char *failed_step = confine(open("/proc/self/ns/net", O_RDONLY));
    if (failed_step) {
      dprintf(STDOUT_FILENO, "%s: %m\n", failed_step);
      return 1;
    }
    syscall(calls[i].number, calls[i].args[0], calls[i].args[1], calls[i].args[2], 0L, 0L, 0L);
    _exit(0);
  }
  return 2;
}
