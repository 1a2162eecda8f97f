#pragma once

#include "order.h"

/* Returns what keeps this process from entering pods' network namespaces and how to fix it, or NULL. */
const char *check_privileges(void);

/*
 * These open the /proc folder, or the network namespace, of the process that the order names, if the kernel bears the
 * order out. Otherwise they return -1 with errno set, and name the check that failed. They can block for as long as
 * that process likes.
 */
int open_process(const struct order *order, const char **failed_check);
int open_namespace(const struct order *order, const char **failed_check);

/* Returns the start of a file, in a buffer that the next call reuses. It is empty if the file cannot be read. */
const char *read_start(int folder, const char *name);
