#pragma once

/* For a process that is about to become Node.js. Each returns 0, or -1 with errno set. */

/* It can then signal and trace no other process, whatever its user. */
int confine_agent(void);

/* Runs a command that talks to the container runtime: as above, with no capability and no network but Unix sockets. */
int exec_for_runtime(char **command);
