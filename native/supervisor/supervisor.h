#pragma once

/* Runs `command`, and returns the status to exit with. Without NSPROBE_STATE_DIR, it becomes `command`. */
int supervise(char **command);

/* Returns 0 once the agent's event loop has turned. Unlike a request to its port, no flood can keep this out. */
int await_beat(void);
