import type { V1Pod } from '@kubernetes/client-node';
import { cluster, type Namespace, tool } from '../support/cluster/index.js';
import { probe } from '../support/faults/observe.js';

export const ON_BOTH_FAMILIES = ['0.0.0.0:8080', '[::]:8080'];

/** A probe of port 8080 with no `host`. */
export const ofPodIP = (changes: object = {}) => probe({ httpGet: { port: 8080 }, ...changes });

export const podIPsOf = ({ status }: V1Pod) => status!.podIPs!.map(({ ip }) => ip);

/** What the kernel says that a pod has, loopback and link-local addresses aside. */
export async function addressesHeldBy(ns: Namespace, pod: string): Promise<string[]> {
  const { pid } = await ns.mainProcess(pod);
  const show = [await tool('ip'), '-oneline', 'address', 'show', 'scope', 'global'];
  const { stdout } = await cluster.node.run(['nsenter', `--target=${pid}`, '--net', ...show]);
  return [...stdout.matchAll(/inet6? ([^/]+)\//g)].map(([, address]) => address!);
}
