#pragma once

#include <sys/types.h>

/* Serves its own user and `agent_uid` until SIGTERM. `stopper` is a command, or NULL. Returns an exit status. */
int run_launcher(const char *socket_path, uid_t agent_uid, char **stopper);
