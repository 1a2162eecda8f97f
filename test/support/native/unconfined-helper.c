/* The whole helper, for a build with sanitizers, whose own system calls its seccomp filter would kill. */
#include "../../../native/helper/confine.h"
#include "../../../native/helper/helper.h"
#include "../../../native/helper/netlink.h"

const char *confine(int namespace_fd) {
  (void)namespace_fd;
  return open_netlink() == 0 ? NULL : "netlink";
}

/* With an argument, it is a relay. */
int main(int argc, char **argv) {
  (void)argv;
  run_helper(argc > 1 ? IN_SANDBOX : NO_NAMESPACE);
}
