#pragma once

#include "order.h"

/*
 * Answers a "file" order on standard output, and exits. The answer is "STEP ERRNO LENGTH" on a line, and then that many
 * bytes. STEP names what failed, and is "read" with an ERRNO of 0 if nothing did.
 */
_Noreturn void run_reader(const struct order *order);
