// What a helper cannot tell about a connection from where it is, and /proc can. Each rejects with a ConnectError or an
// AgentError.
import { ConnectError, type Endpoint } from '../net/pod-transport.js';
import { canonical, ipv6AddressesOf, listenersOf, peersOfPort } from '../proc/net.js';
import { AgentError } from '../util/agent-error.js';

const NO_FREE_PORT = 'the pod has no free port to connect from: see its ip_local_port_range';

/** `pid` is the one that the helper gave. */
export interface SecondLook {
  refuseIfDiverted(pid: number, to: Endpoint, hasListener: boolean, localPort: number | undefined): Promise<void>;
  refuseIfOutOfPorts(pid: number, to: Endpoint): Promise<void>;
}

export const IN_PROC: SecondLook = { refuseIfDiverted, refuseIfOutOfPorts };

/** For a relay. Its PID means nothing on the node, and a false one would have the agent look into another pod. */
export const WITHOUT_PROC: SecondLook = {
  refuseIfDiverted: () => Promise.resolve(),
  refuseIfOutOfPorts: (_, { address }) =>
    address.includes(':') ? Promise.resolve() : Promise.reject(new AgentError('relay', NO_FREE_PORT)),
};

/**
 * Some service meshes send a pod's connections to its own IP to a proxy. The helper looks for the other end of each
 * connection, and may miss it for an innocent reason: it has been reset, or is bound to a device.
 *
 * Given the connection's `localPort`, the app itself must have accepted it. Without, the app need only listen.
 */
async function refuseIfDiverted(
  pid: number,
  to: Endpoint,
  hasListener: boolean,
  localPort: number | undefined,
): Promise<void> {
  const address = canonical(to.address);
  if (localPort !== undefined) {
    const peers = await readTable(peersOfPort(pid, localPort));
    if (peers.some((peer) => peer.port === to.port && peer.address === address)) return;
    if (peers.length > 0) throw new ConnectError('DIVERTED');
  }
  if (hasListener) return;
  const covering = [address, '::', ...(address.includes(':') ? [] : ['0.0.0.0'])];
  const listeners = await readTable(listenersOf(pid));
  if (listeners.some((each) => each.port === to.port && covering.includes(each.address))) return;
  throw new ConnectError(localPort === undefined ? 'NO_LISTENER' : 'DIVERTED');
}

/** Linux gives EADDRNOTAVAIL both for that and for a pod without ::1, which is the pod's failure. */
async function refuseIfOutOfPorts(pid: number, { address }: Endpoint): Promise<void> {
  if (address.includes(':') && !(await readTable(ipv6AddressesOf(pid))).includes(canonical(address))) return;
  throw new AgentError('resources', NO_FREE_PORT);
}

async function readTable<Row>(reading: Promise<Row[] | undefined>): Promise<Row[]> {
  const rows = await reading.catch(() => undefined);
  if (!rows) throw new AgentError('resources', "cannot read the pod's sockets");
  return rows;
}
