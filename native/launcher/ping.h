#pragma once

/* For the launcher's liveness probe. It waits for as long as its caller lets it, and returns 0 or an errno. */
int ping(const char *socket_path);
