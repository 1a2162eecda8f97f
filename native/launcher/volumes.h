#pragma once

#include <stdbool.h>

/* Call it in the launcher, before any child needs the next. */
void note_runtime(void);

/*
 * Whether the open `file` lies in a Secret, ConfigMap or projected volume of that pod. `process` is the /proc folder
 * of the process in whose mounts it was found.
 */
bool is_in_own_volume(int file, int process, const char *pod_uid);
