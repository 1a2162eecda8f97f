#pragma once

#include "order.h"

/* Returns what keeps this process from entering pods' network namespaces and how to fix it, or NULL. */
const char *check_privileges(void);

/*
 * Opens the network namespace of the process that the order names, if the kernel bears the order out. Otherwise it
 * returns -1 with errno set, and names the check that failed. It can block for as long as that process likes.
 */
int open_namespace(const struct order *order, const char **failed_check);
