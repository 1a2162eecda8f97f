/* The words in which the seccomp filters are written. */
#pragma once

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define ARCH AUDIT_ARCH_AARCH64
#else
#error "the seccomp filters are written for amd64 and arm64"
#endif

/* Both architectures are little-endian, so loading an argument gives its low half: the whole of an int. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define DENY BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define SKIP_UNLESS(value, instructions) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, instructions)
#define ALLOW_IF(value) SKIP_UNLESS(value, 1), ALLOW
#define DENY_IF(value) SKIP_UNLESS(value, 1), DENY
#define KILL_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), KILL

/* Every filter begins so. Calls have other numbers on another architecture, and from bit 30 on in amd64's x32. */
#define LOAD_CALL LOAD(arch), KILL_UNLESS(ARCH), LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 1U << 30, 0, 1), KILL

/* Takes an array. Gives 0, or -1 with errno set. */
#define INSTALL(filter) \
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof(filter) / sizeof *(filter), filter})
