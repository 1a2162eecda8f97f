#pragma once

#include <sys/types.h>

/* Returns an exit status. `words` are the stopper's command, if any, and then perhaps --relays and the opener's. */
int run_launcher(const char *socket_path, uid_t agent_uid, char **words);
