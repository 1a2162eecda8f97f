#pragma once

/*
 * Enters the namespace for good, closes every descriptor but standard input and output, and gives up all privilege.
 * Returns NULL, or the name of the step that failed with errno set.
 */
const char *confine(int namespace_fd);
