#pragma once

/* For a process that is about to become Node.js. Each returns 0, or -1 with errno set. */

/* It can then signal and trace no other process, whatever its user. */
int confine_agent(void);

/* The same, and it has no network: it can only connect to a Unix socket. */
int confine_stopper(void);
