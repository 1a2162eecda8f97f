// Why a relay could not be reached, and whose doing that is. `relay` is the cause of all that a pod's author can bring about.
import { LauncherError } from '../launcher/orders.js';
import { AgentError, type AgentErrorCause } from '../util/agent-error.js';
import { messageOf } from '../util/errors.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';

const SIDECAR = `the sidecar ${RELAY_CONTAINER}`;
export const NOT_RUNNING = `${SIDECAR} is not running`;

/** By the errno with which the launcher refused. */
const REFUSALS: Partial<Record<string, readonly [AgentErrorCause, string]>> = {
  ESRCH: ['relay', NOT_RUNNING],
  EPERM: ['relay', `the container that the pod's status names is not its ${RELAY_CONTAINER}`],
  ENOEXEC: ['relay', `${SIDECAR} does not have nsprobe's image: give it the DaemonSet's, with any tag`],
  EACCES: [
    'relay',
    "the launcher may not enter this pod: it is outside the chart's namespaces, or in the node's network",
  ],
  ENOSYS: ['cri', "the launcher was given no way to open a relay: set the chart's sandboxes.enabled"],
  EIO: ['cri', "the container runtime did not answer: see the launcher's log, and the chart's liveness.criSocket"],
  ECONNREFUSED: ['cri', "the container runtime's streaming server did not take the connection"],
  EPROTONOSUPPORT: ['cri', 'the container runtime streams over TLS or through a proxy, which nsprobe cannot use'],
};

export function asRelayError(error: unknown): AgentError {
  if (error instanceof LauncherError) {
    const refusal = REFUSALS[error.code ?? ''];
    return refusal ? new AgentError(...refusal) : error;
  }
  if (error instanceof AgentError && error.cause === 'relay') return error;
  return new AgentError('relay', `in ${SIDECAR}: ${messageOf(error)}`);
}

/** For an attempt's error in a relayed pod. A relay can forge any, so only the launcher's and our own bugs keep their cause. */
export function blamingRelay(error: unknown): unknown {
  if (!(error instanceof AgentError) || error instanceof LauncherError) return error;
  return error.cause === 'cri' || error.cause === 'internal' ? error : asRelayError(error);
}
