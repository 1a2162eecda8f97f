#define _GNU_SOURCE
#include "privilege.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* close_range would be shorter, but needs Linux 5.9. opendir() would leave each helper a buffer on its heap. */
int close_all_above(int last_kept_fd) {
  int folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY);
  struct dirent entries[4];
  long length;
  while ((length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
    for (long at = 0; at < length;) {
      const struct dirent *entry = (const void *)((const char *)entries + at);
      int fd = atoi(entry->d_name);
      bool is_kept = fd <= last_kept_fd || fd == folder;
      if (entry->d_name[0] != '.' && !is_kept && close(fd) != 0) return -1;
      at += entry->d_reclen;
    }
  }
  return length == 0 ? close(folder) : -1;
}

/* Emptying the inheritable set empties the ambient one too. The uid stays, so that its parent can signal it. */
int keep_capabilities(unsigned mask) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3], kept[_LINUX_CAPABILITY_U32S_3] = {{0}};
  if (syscall(SYS_capget, &header, held) != 0) return -1;
  kept[0].permitted = kept[0].effective = held[0].permitted & mask;
  return syscall(SYS_capset, &header, kept) == 0 ? prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) : -1;
}
