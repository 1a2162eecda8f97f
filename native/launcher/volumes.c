/*
 * Tells a pod's own volumes by what the kernel says of their mounts. The pod's spec would not do: its image can hold a
 * link that makes one volume land on top of another.
 */
#define _GNU_SOURCE
#include "volumes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

/* The first fields of a line of mountinfo. `root` is the path within its file system of what is mounted. */
struct mount {
  const char *id, *device, *root, *place;
};

typedef bool matcher(const struct mount *mount, const struct mount *wanted);

static char runtimes_mounts[32];

/* The launcher's parent started its container, and so sees the mounts that kubelet makes. */
void note_runtime(void) { snprintf(runtimes_mounts, sizeof runtimes_mounts, "/proc/%d/mountinfo", getppid()); }

/* Finds the first mount that matches. The process soon ends, so what it finds is never freed. */
static bool find_mount(int folder, const char *table, matcher *matches, struct mount wanted, struct mount *found) {
  FILE *lines = fdopen(openat(folder, table, O_RDONLY), "r");
  char *line = NULL;
  size_t size = 0;
  while (lines && getline(&line, &size, lines) > 0) {
    char *rest = line;
    found->id = strsep(&rest, " ");
    strsep(&rest, " ");
    found->device = strsep(&rest, " ");
    found->root = strsep(&rest, " ");
    found->place = strsep(&rest, " ");
    if (found->place && matches(found, &wanted)) return true;
  }
  return false;
}

static bool has_id(const struct mount *mount, const struct mount *wanted) {
  return atol(mount->id) == atol(wanted->id);
}

static bool is_at(const struct mount *mount, const struct mount *wanted) {
  return strcmp(mount->place, wanted->place) == 0;
}

/* Kubelet mounts a tmpfs for each, so the device is that volume's alone. */
static bool is_secret(const struct mount *mount, const struct mount *wanted) {
  const char *kind = strstr(mount->place, wanted->place);
  if (!kind || strcmp(mount->device, wanted->device) != 0) return false;
  kind += strlen(wanted->place);
  return strncmp(kind, "secret/", 7) == 0 || strncmp(kind, "projected/", 10) == 0;
}

/* A ConfigMap is a folder on kubelet's disk. The launcher's own /etc/hosts shows where kubelet keeps its pods. */
static bool is_config_map_in(const struct mount *mount, const char *volumes) {
  static const char name[] = "/etc-hosts";
  struct mount hosts;
  if (!find_mount(AT_FDCWD, "/proc/self/mountinfo", is_at, (struct mount){.place = "/etc/hosts"}, &hosts)) return false;
  int kubelets_length = (int)strlen(hosts.root) - (int)(strlen("/pods/") + POD_UID_LENGTH + strlen(name));
  if (kubelets_length < 0 || strcmp(strrchr(hosts.root, '/'), name) != 0) return false;
  char folder[PATH_MAX];
  snprintf(folder, sizeof folder, "%.*s%sconfigmap/", kubelets_length, hosts.root, volumes);
  return strcmp(mount->device, hosts.device) == 0 && strncmp(mount->root, folder, strlen(folder)) == 0;
}

bool is_in_own_volume(int file, int process, const char *pod_uid) {
  char info[40], volumes[96];
  snprintf(info, sizeof info, "/proc/self/fdinfo/%d", file);
  snprintf(volumes, sizeof volumes, "/pods/%s/volumes/kubernetes.io~", pod_uid);
  const char *id = strstr(read_start(AT_FDCWD, info), "mnt_id:");
  if (!id) return false;
  struct mount mount, secret;
  if (!find_mount(process, "mountinfo", has_id, (struct mount){.id = id + strlen("mnt_id:")}, &mount)) return false;
  struct mount wanted = {.device = mount.device, .place = volumes};
  return is_config_map_in(&mount, volumes) || find_mount(AT_FDCWD, runtimes_mounts, is_secret, wanted, &secret);
}
