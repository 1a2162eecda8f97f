#pragma once

enum { GIVEN_NAMESPACE = 3, NO_NAMESPACE = -1, IN_SANDBOX = -2 };

/* Enters the namespace, gives up all privilege, and serves the frames on standard input until that ends. */
_Noreturn void run_helper(int namespace_fd);

/* Tells the agent which step failed, with errno. */
_Noreturn void fail_to_start(const char *step);
