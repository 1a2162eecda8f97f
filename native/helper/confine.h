#pragma once

/* Each of these two returns 0, or -1 with errno set. */
int close_all_but(int keep_fd, int other_keep_fd);
/* For good: no program that it runs later gets a capability back. */
int drop_privileges(void);

/*
 * Enters the namespace for good, closes every descriptor but its two to the agent, and gives up all privilege.
 * Returns NULL, or the name of the step that failed with errno set.
 */
const char *confine(int namespace_fd);
