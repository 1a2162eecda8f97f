// Some service meshes send a pod's connections to its own IP to a proxy. The helper looks for the other end of each
// connection, and may miss it for an innocent reason: it has been reset, or is bound to a device. So /proc decides.
import type { Socket } from 'node:net';
import { ConnectError, type Endpoint } from '../net/pod-transport.js';
import { canonical, listenersOf, peersOfPort } from '../proc/net.js';
import { AgentError } from '../util/agent-error.js';

/**
 * For a connection whose other end the helper did not find; `found` is what it found instead, a `listener` or
 * `no socket`. Given the `socket`, the app itself must have accepted it. Without, the app need only listen.
 */
export async function refuseIfDiverted(
  pid: number,
  to: Endpoint,
  found: string,
  socket: Socket | undefined,
): Promise<void> {
  const address = canonical(to.address);
  if (socket) {
    const peers = socket.localPort ? await readTable(peersOfPort(pid, socket.localPort)) : [];
    const isAtTarget = (peer: Endpoint): boolean => peer.port === to.port && peer.address === address;
    if (peers.some(isAtTarget) || socket.destroyed) return;
    if (peers.length > 0) throw new ConnectError('DIVERTED');
  }
  if (found === 'listener') return;
  const covering = [address, '::', ...(address.includes(':') ? [] : ['0.0.0.0'])];
  const listeners = await readTable(listenersOf(pid));
  if (listeners.some((each) => each.port === to.port && covering.includes(each.address))) return;
  throw new ConnectError(socket ? 'DIVERTED' : 'NO_LISTENER');
}

async function readTable(reading: Promise<Endpoint[] | undefined>): Promise<Endpoint[]> {
  const endpoints = await reading.catch(() => undefined);
  if (!endpoints) throw new AgentError('resources', "cannot read the pod's sockets");
  return endpoints;
}
