#pragma once

#include "order.h"

/*
 * Carries out a "relay" order: has the runtime run the relay in that container, and then copies bytes between it and
 * standard input and output. It answers the order only when the stream is open, so all that follows a 0 is the pod's.
 *
 * `opener` is a command that checks the container and asks the runtime for a stream. It reads "POD_UID CONTAINER_ID". It
 * writes "ADDRESS PORT" on a line and then the HTTP request that opens the stream, or else exits with an errno.
 */
_Noreturn void run_tunnel(const struct order *order, char **opener);

/* Called once, before any tunnel. Returns 0, or -1 with errno set. */
int prepare_tunnels(void);
