#pragma once

#include "order.h"

/* The two programs that talk to the container runtime. Each is NULL while its feature is off. */
struct commands {
  char **stopper, **opener;
};

/* Every order that the launcher takes. */
const struct order_kind *order_kinds(struct commands commands);

/* Says yes to an order with 0, or no with an errno. It never waits. */
void answer(int connection, int error);
