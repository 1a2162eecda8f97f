/* What a helper does otherwise when it is a relay: inside a sandbox, where the node sees neither files nor sockets. */
#pragma once

#include "frame.h"

extern bool is_relay;

/* Takes the place of confine(). A relay has only its container's rights, and the sandbox is what confines it. */
void become_relay(void);

/* The runtime may drop the stream and leave the relay running, so it ends itself unless this is called again soon. */
void stay_alive(void);

/* As check_local(), for a kernel that cannot be asked for a route. */
int check_bindable(const union address *address);

/* Opens what a READ frame names. Returns a descriptor, or -1 with errno set. */
int open_readable(const struct frame *frame);

/* The first process of the relay's container. It does nothing until it is told to end. */
int idle(void);
