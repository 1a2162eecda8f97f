#pragma once

#include "frame.h"

/* Opens the two sockets over which the questions below go to the namespace's kernel. Returns 0, or -1. */
int open_netlink(void);

bool is_loopback(const union address *address);

/* Returns 0 if the address is loopback or one that the namespace holds now, and else an errno. */
int check_local(const union address *address);

/*
 * Whether the namespace has a socket at `remote` for the connection from `local`. If not, NAT may have sent the
 * connection elsewhere. Loopback always counts as found, since a pod may forward it on purpose.
 */
enum peer look_for_peer(const union address *remote, const union address *local);

struct accept_queue {
  uint32_t waiting, backlog;
};

/* Of the socket that listens at the address. Returns false if there is none, or the kernel does not say. */
bool look_at_queue(const union address *address, struct accept_queue *queue);
