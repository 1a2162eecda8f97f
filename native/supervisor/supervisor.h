#pragma once

/* Runs `command`, and returns the status to exit with. Without NSPROBE_STATE_DIR, it becomes `command`. */
int supervise(char **command);
