#pragma once

/* Each returns 0, or -1 with errno set. */

int close_all_above(int last_kept_fd);

/* Keeps only those capabilities of the mask that it has. No program that it runs later gets another back. */
int keep_capabilities(unsigned mask);
