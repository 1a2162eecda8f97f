/* Node.js makes too many kinds of call for an allow-list, so these add to the runtime's own seccomp profile. */
#define _GNU_SOURCE
#include "node-filter.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/sockios.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <unistd.h>

#include "filter.h"
#include "privilege.h"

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

/*
 * An exec makes a process dumpable again, and any root process could then reach the runtime's socket through this one.
 * Linux keeps that off if the exec changes an ID, as it does when it sets the file-system group back.
 */
static void stay_undumpable(void) {
  gid_t group = getegid();
  if (setgroups(1, &group) == 0) setfsgid(group + 1);
}

int exec_for_runtime(char **command) {
  struct sock_filter filter[] = {
      LOAD_CALL,
      ONLY_WITH_FIRST(SYS_socket, AF_UNIX),
      DENY_IF(SYS_bind),
      DENY_IF(SYS_listen),
      /* It makes sockets without the calls above. */
      DENY_IF(SYS_io_uring_setup),
      ALLOW,
  };
  stay_undumpable();
  if (keep_capabilities(0) != 0 || confine_agent() != 0 || INSTALL(filter) != 0) return -1;
  return execvp(command[0], command);
}
