#define _GNU_SOURCE
#include "confine.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helper.h"
#include "netlink.h"

#if defined(__x86_64__)
#define ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define ARCH AUDIT_ARCH_AARCH64
#else
#error "the helper's seccomp filter is written for amd64 and arm64"
#endif

/* Both architectures are little-endian, so loading an argument gives its low half: the whole of an int. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ALLOW_IF(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define SKIP_UNLESS(value, instructions) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, instructions)
#define KILL_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), KILL

static int install_filter(void) {
  struct sock_filter filter[] = {
      LOAD(arch),
      KILL_UNLESS(ARCH),
      LOAD(nr),
      ALLOW_IF(SYS_ppoll),
      ALLOW_IF(SYS_read),
      ALLOW_IF(SYS_connect),
      ALLOW_IF(SYS_getsockopt),
      ALLOW_IF(SYS_getsockname),
      ALLOW_IF(SYS_sendmsg),
      ALLOW_IF(SYS_shutdown),
      ALLOW_IF(SYS_close),
      ALLOW_IF(SYS_clock_gettime),   /* when the clock source has no vDSO */
      ALLOW_IF(SYS_restart_syscall), /* after a stop or a cgroup freeze */
      ALLOW_IF(SYS_exit_group),
      /* Of socket options, only the size of the receive buffer. */
      SKIP_UNLESS(SYS_setsockopt, 7),
      LOAD(args[1]),
      KILL_UNLESS(SOL_SOCKET),
      LOAD(args[2]),
      ALLOW_IF(SO_RCVBUF),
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
  struct sock_fprog program = {.len = sizeof filter / sizeof *filter, .filter = filter};
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

/* close_range would be shorter, but needs Linux 5.9. opendir() would leave each helper a buffer on its heap. */
int close_all_but(int keep_fd, int other_keep_fd) {
  int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  struct dirent entries[4];
  long length;
  while ((length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
    for (long at = 0; at < length;) {
      const struct dirent *entry = (const void *)((const char *)entries + at);
      int fd = atoi(entry->d_name);
      bool is_kept = fd == keep_fd || fd == other_keep_fd || fd == folder;
      if (entry->d_name[0] != '.' && !is_kept && close(fd) != 0) return -1;
      at += entry->d_reclen;
    }
  }
  return length == 0 ? close(folder) : -1;
}

/* Emptying the permitted set empties the ambient one too. The uid stays, so that its parent can signal it. */
int drop_privileges(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
  return syscall(SYS_capset, &header, none) == 0 ? prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) : -1;
}

const char *confine(int namespace_fd) {
  if (namespace_fd >= 0 && setns(namespace_fd, CLONE_NEWNET) != 0) return "setns";
  if (close_all_but(CHANNEL, REQUESTS) != 0) return "close";
  if (drop_privileges() != 0) return "capset";
  if (open_netlink() != 0) return "netlink";
  /* Otherwise any root process without capabilities could trace the helper. */
  if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) return "dumpable";
  /* A stopped helper would not see its socket close. */
  if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) != 0) return "pdeathsig";
  if (install_filter() != 0) return "seccomp";
  return NULL;
}
