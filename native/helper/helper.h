#pragma once

/*
 * Replies go out on the agent's Node.js IPC channel. Requests come in on a socket of their own, because Node.js
 * acknowledges every socket that it gets, and each acknowledgement would wake a helper that waited on the channel.
 */
enum { CHANNEL = 3, REQUESTS = 4, GIVEN_NAMESPACE = 5, NO_NAMESPACE = -1 };

/* Enters the namespace, gives up all privilege, and serves requests until their socket closes. */
_Noreturn void run_helper(int namespace_fd);

/* Tells the agent which step failed, with errno. */
_Noreturn void fail_to_start(const char *step);
