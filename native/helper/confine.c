#define _GNU_SOURCE
#include "confine.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../sandbox/filter.h"
#include "../sandbox/privilege.h"
#include "netlink.h"

static int install_filter(void) {
  struct sock_filter filter[] = {
      LOAD_CALL,
      ALLOW_IF(SYS_ppoll),
      ALLOW_IF(SYS_read),
      ALLOW_IF(SYS_write),
      ALLOW_IF(SYS_connect),
      ALLOW_IF(SYS_getsockopt),
      ALLOW_IF(SYS_getsockname),
      ALLOW_IF(SYS_sendmsg),
      ALLOW_IF(SYS_shutdown),
      ALLOW_IF(SYS_close),
      ALLOW_IF(SYS_clock_gettime),   /* when the clock source has no vDSO */
      ALLOW_IF(SYS_restart_syscall), /* after a stop or a cgroup freeze */
      ALLOW_IF(SYS_exit_group),
      /* Only to give memory back. */
      SKIP_UNLESS(SYS_madvise, 4),
      LOAD(args[2]),
      ALLOW_IF(MADV_DONTNEED),
      KILL,
      /* Two socket options. */
      SKIP_UNLESS(SYS_setsockopt, 12),
      LOAD(args[1]),
      SKIP_UNLESS(SOL_SOCKET, 4),
      LOAD(args[2]),
      ALLOW_IF(SO_RCVBUF),
      KILL,
      KILL_UNLESS(IPPROTO_TCP),
      LOAD(args[2]),
      ALLOW_IF(TCP_NODELAY),
      KILL,
      /* The rest: a non-blocking TCP socket, and no other kind. */
      KILL_UNLESS(SYS_socket),
      LOAD(args[1]),
      KILL_UNLESS(SOCK_STREAM | SOCK_NONBLOCK),
      LOAD(args[2]),
      KILL_UNLESS(0),
      LOAD(args[0]),
      ALLOW_IF(AF_INET),
      ALLOW_IF(AF_INET6),
      KILL,
  };
  return INSTALL(filter);
}

const char *confine(int namespace_fd) {
  if (namespace_fd >= 0 && setns(namespace_fd, CLONE_NEWNET) != 0) return "setns";
  if (close_all_above(STDOUT_FILENO) != 0) return "close";
  if (keep_capabilities(0) != 0) return "capset";
  if (open_netlink() != 0) return "netlink";
  /* Otherwise any root process without capabilities could trace the helper. */
  if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) return "dumpable";
  /* A stopped helper would not see its channel close. */
  if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0) return "pdeathsig";
  if (install_filter() != 0) return "seccomp";
  return NULL;
}
