#pragma once

/* Each returns an exit status: 0, or an errno. */

/* For the launcher's liveness probe. It waits for as long as its caller lets it. */
int ping(const char *socket_path);

/* Node.js cannot pass a child's IPC channel to another process, so it starts this to do so. */
int hand_over_channel(const char *socket_path, const char *request);
