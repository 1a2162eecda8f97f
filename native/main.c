/*
 * nsprobe's one native program. Its first argument chooses what it is:
 *
 *   launcher SOCKET AGENT_UID [STOPPER...] [--relays OPENER...]
 *                                            the one privileged process: see launcher/launcher.c
 *   ping SOCKET                              succeeds if a launcher answers there
 *   supervise COMMAND...                     the parent of the agent: see supervisor/supervisor.c
 *   await-beat                               succeeds if the agent in this container is not frozen
 *   await-ready                              succeeds if that agent can do its work
 *   relay                                    a helper in the namespace that it starts in: see helper/helper.c
 *   relay-in-sandbox                         the same inside a sandbox: see helper/relay.h
 *   idle                                     the first process of that one's container
 *   enter                                    a helper in the namespace of descriptor 3, by its caller's own privilege
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper/helper.h"
#include "helper/relay.h"
#include "launcher/launcher.h"
#include "launcher/ping.h"
#include "supervisor/health.h"
#include "supervisor/supervisor.h"

int main(int argc, char **argv) {
  if (argc == 2 && strcmp(argv[1], "enter") == 0) run_helper(GIVEN_NAMESPACE);
  if (argc == 2 && strcmp(argv[1], "relay") == 0) run_helper(NO_NAMESPACE);
  if (argc == 2 && strcmp(argv[1], "relay-in-sandbox") == 0) run_helper(IN_SANDBOX);
  if (argc == 2 && strcmp(argv[1], "idle") == 0) return idle();
  if (argc >= 3 && strcmp(argv[1], "supervise") == 0) return supervise(argv + 2);
  if (argc == 2 && strcmp(argv[1], "await-beat") == 0) return await_beat();
  if (argc == 2 && strcmp(argv[1], "await-ready") == 0) return await_ready();
  if (argc == 3 && strcmp(argv[1], "ping") == 0) return ping(argv[2]);
  if (argc >= 4 && strcmp(argv[1], "launcher") == 0) {
    return run_launcher(argv[2], (uid_t)strtoul(argv[3], NULL, 10), argv + 4);
  }
  fprintf(stderr,
          "usage: %s launcher SOCKET AGENT_UID [STOPPER...] [--relays OPENER...], ping SOCKET, supervise COMMAND..., "
          "await-beat, await-ready, or idle\n",
          argv[0]);
  return 2;
}
