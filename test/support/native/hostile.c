/*
 * What a compromised agent or a tenant could do with native code, and Node.js has no call for. It prints JSON.
 *
 *   signal PID       tries each way to signal or trace a process, and prints the errno of each. It sends nothing.
 *   linger SOCKET    passes a launcher a socket whose last close waits for an hour, and then hangs up
 *   park             sends descriptors that are never received, until the kernel lets its user send no more
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../native/common.h"

enum { MAX_COPIES = 253, MAX_PARKED = 1 << 20 };

static void print(const char *before, const char *way, long result) {
  printf("%s\"%s\":%d", before, way, result < 0 ? errno : 0);
}

static int try_signals(pid_t pid) {
  siginfo_t info = {.si_code = SI_QUEUE};
  int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  print("{", "kill", kill(pid, 0));
  print(",", "tkill", syscall(SYS_tkill, pid, 0));
  print(",", "tgkill", syscall(SYS_tgkill, pid, pid, 0));
  print(",", "sigqueue", syscall(SYS_rt_sigqueueinfo, pid, 0, &info));
  print(",", "tgsigqueue", syscall(SYS_rt_tgsigqueueinfo, pid, pid, 0, &info));
  print(",", "pidfd", syscall(SYS_pidfd_send_signal, syscall(SYS_pidfd_open, pid, 0), 0, NULL, 0));
  print(",", "F_SETOWN", fcntl(fd, F_SETOWN, pid));
  print(",", "F_SETOWN_EX", fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_PID, pid}));
  print(",", "FIOSETOWN", ioctl(fd, FIOSETOWN, &pid));
  print(",", "SIOCSPGRP", ioctl(fd, SIOCSPGRP, &pid));
  puts("}");
  return 0;
}

static bool pass(int connection, int fd, size_t copies) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MAX_COPIES * sizeof fd)];
  } passed = {.header = {.cmsg_len = CMSG_LEN(copies * sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  for (size_t i = 0; i < copies; i++) memcpy(CMSG_DATA(&passed.header) + i * sizeof fd, &fd, sizeof fd);
  struct iovec data = {"!", 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &passed};
  message.msg_controllen = CMSG_SPACE(copies * sizeof fd);
  return sendmsg(connection, &message, MSG_DONTWAIT) == 1;
}

/* The count is full once it is past the sender's own limit on descriptors. */
static int park(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max < MAX_PARKED ? limit.rlim_max : MAX_PARKED;
  setrlimit(RLIMIT_NOFILE, &limit);
  for (int pair[2]; errno != ETOOMANYREFS;) {
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0) return 1;
    while (pass(pair[0], STDIN_FILENO, MAX_COPIES)) continue;
  }
  puts("\"full\"");
  fflush(stdout);
  return pause();
}

/* A connection to itself that is full, so that closing it has bytes to wait for. */
static int lingering_socket(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void *)&address, size) != 0 || listen(listener, 1) != 0) exit(1);
  if (getsockname(listener, (void *)&address, &size) != 0 || connect(fd, (void *)&address, size) != 0) exit(1);
  static char bytes[65536];
  while (send(fd, bytes, sizeof bytes, MSG_DONTWAIT) > 0) continue;
  if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 3600}, sizeof(struct linger)) != 0) exit(1);
  return fd;
}

/* An order that is served keeps the launcher from reading on, so it is sure to be the last to hold what follows. */
static int pass_lingering(const char *path) {
  struct sockaddr_un address;
  int connection = socket(AF_UNIX, SOCK_STREAM, 0), fd = lingering_socket();
  char answer[8] = {0};
  if (!unix_address(path, &address) || connect(connection, (void *)&address, sizeof address) != 0) return 1;
  if (write(connection, "watch 1\n", 8) != 8 || read(connection, answer, sizeof answer) < 1 || *answer != '0') return 1;
  if (!pass(connection, fd, 1)) return 1;
  close(fd);
  close(connection);
  puts("\"passed\"");
  fflush(stdout);
  /* Its end would close the listener, and so end the wait. */
  getchar();
  return 0;
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "signal") == 0) return try_signals(atoi(argv[2]));
  if (argc == 3 && strcmp(argv[1], "linger") == 0) return pass_lingering(argv[2]);
  if (argc == 2 && strcmp(argv[1], "park") == 0) return park();
  return 2;
}
