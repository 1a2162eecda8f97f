#pragma once

#include "order.h"

/* All that the agent can ask of the launcher. `stopper` is a command, or NULL. */
const struct order_kind *order_kinds(char **stopper);

/* Each order is first answered with an errno, on a line. */
void answer(int connection, int error);
