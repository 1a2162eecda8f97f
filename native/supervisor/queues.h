#pragma once

/*
 * Call it just before the exec of `command`. If that is to serve a port on every address, this opens the port as many
 * listening sockets, and names their descriptors in NSPROBE_LISTENERS. Otherwise, the agent opens its own.
 */
void open_accept_queues(char **command);
