import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { throughLauncher } from '../../launcher/helper-channel.js';
import type { LauncherAddress } from '../../launcher/orders.js';
import { refOf } from '../../pod/metadata.js';
import { containerIdsOf, podIPsOf, runningIdsOf, viewOf } from '../../pod/view.js';
import { Scanner } from '../../proc/scanner.js';
import { Helper } from '../../transport/helper.js';
import { locate } from '../../transport/locate.js';
import { NOT_RUNNING } from '../../transport/relay-errors.js';
import { Relay } from '../../transport/relay.js';
import { instantOn, systemClock } from '../../util/clock.js';
import { listPods } from './cluster-pods.js';

export async function podsOnNode(client: ApiClient, node: string): Promise<V1Pod[]> {
  const pods: V1Pod[] = [];
  for await (const pod of listPods(client, { allNamespaces: true, node, chunkSize: 500 })) pods.push(pod);
  return pods;
}

/** Starts a helper in a pod as the agent would. Knowing the node's other pods keeps them from passing for this one. */
export async function startHelperIn(
  launcher: LauncherAddress,
  pod: V1Pod,
  neighbours: readonly V1Pod[],
): Promise<Helper> {
  const sandbox = { podUid: refOf(pod).uid, containerIds: runningIdsOf(pod), podIPs: podIPsOf(pod) };
  const { entrance } = await locate(scannerFor([pod, ...neighbours]), sandbox);
  return Helper.start(throughLauncher(launcher, entrance));
}

export function startRelayIn(launcher: LauncherAddress, pod: V1Pod): Promise<Relay> {
  const { relayId } = viewOf(pod, instantOn(systemClock));
  if (relayId === undefined) return Promise.reject(new Error(NOT_RUNNING));
  return Relay.start(launcher, { podUid: refOf(pod).uid, containerId: relayId });
}

export function scannerFor(pods: readonly V1Pod[]): Scanner {
  const known = new Set(pods.flatMap(containerIdsOf));
  return new Scanner(systemClock, () => known);
}

export function isRunning(pod: V1Pod): boolean {
  return podIPsOf(pod).length > 0 && runningIdsOf(pod).length > 0;
}

export function nameOf({ metadata }: V1Pod): string {
  return `${metadata?.namespace ?? ''}/${metadata?.name ?? ''}`;
}
