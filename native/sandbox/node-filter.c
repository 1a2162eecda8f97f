/* Node.js makes too many kinds of call for an allow-list, so these add to the runtime's own seccomp profile. */
#define _GNU_SOURCE
#include "node-filter.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filter.h"

#define ONLY_WITH_FIRST(call, value) SKIP_UNLESS(call, 4), LOAD(args[0]), ALLOW_IF(value), DENY
#define NEVER_WITH_SECOND(call, one, other) SKIP_UNLESS(call, 6), LOAD(args[1]), DENY_IF(one), DENY_IF(other), ALLOW

int confine_agent(void) {
  unsigned self = (unsigned)getpid();
  struct sock_filter filter[] = {
      LOAD_CALL,
      ONLY_WITH_FIRST(SYS_kill, self),
      ONLY_WITH_FIRST(SYS_tgkill, self),
      ONLY_WITH_FIRST(SYS_rt_sigqueueinfo, self),
      ONLY_WITH_FIRST(SYS_rt_tgsigqueueinfo, self),
      DENY_IF(SYS_tkill),
      DENY_IF(SYS_pidfd_send_signal),
      /* The kernel signals a file's owner, and a process that is past its limit. */
      NEVER_WITH_SECOND(SYS_fcntl, F_SETOWN, F_SETOWN_EX),
      NEVER_WITH_SECOND(SYS_ioctl, FIOSETOWN, SIOCSPGRP),
      ONLY_WITH_FIRST(SYS_prlimit64, 0),
      DENY_IF(SYS_ptrace),
      DENY_IF(SYS_process_vm_readv),
      DENY_IF(SYS_process_vm_writev),
      DENY_IF(SYS_pidfd_getfd),
      ALLOW,
  };
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ? INSTALL(filter) : -1;
}

int confine_stopper(void) {
  struct sock_filter filter[] = {
      LOAD_CALL,
      ONLY_WITH_FIRST(SYS_socket, AF_UNIX),
      DENY_IF(SYS_bind),
      DENY_IF(SYS_listen),
      /* It makes sockets without the calls above. */
      DENY_IF(SYS_io_uring_setup),
      ALLOW,
  };
  return confine_agent() == 0 ? INSTALL(filter) : -1;
}
