#pragma once

#include "frame.h"

/* Opens the two sockets over which the questions below go to the namespace's kernel. Returns 0, or -1. */
int open_netlink(void);

/* Returns 0 if the address is loopback or one that the namespace holds now, and else an errno. */
int check_local(const union address *address);

/*
 * Whether the namespace has a socket at `remote` for the connection from `local`. If not, NAT may have sent the
 * connection elsewhere. Loopback always counts as found, since a pod may forward it on purpose.
 */
enum peer look_for_peer(const union address *remote, const union address *local);
