// The stress command's tenants: pods that are costly for their spec, their files, their packets or their stops.
import type { CoreV1Event } from '@kubernetes/client-node';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import { type FloodKind, FLOODS } from '../test/support/costly/floods.js';
import { createHeavyFiles, createHeavyPods, type HeavyKind, isAnswered } from '../test/support/costly/heavy-pods.js';
import {
  agentPort,
  floodImage,
  floodingPod,
  secondsFlooded,
  slowStoppingPod,
  webhookPort,
} from '../test/support/costly/tenants.js';
import { webhookPods } from '../test/support/deploy/release.js';
import { waitFor } from '../test/support/wait-for.js';

type Kind = HeavyKind | 'slow-stops';

/** More of these would only wear out kubelet and the API server. Nine pods' stops pass a namespace's share. */
const FEW: Kind[] = [
  ...Array<Kind>(9).fill('slow-stops'),
  ...Array<Kind>(2).fill('many-annotations'),
  ...Array<Kind>(2).fill('many-containers'),
];
const MANY: Kind[] = ['long-chain', 'long-path', 'repeated-value-file', 'dsa-key'];
const FLOODERS = ['floods-agent', 'floods-webhook'];

export const LEAST_TENANTS = FEW.length + MANY.length + FLOODERS.length;

export interface Tenant {
  name: string;
  kind: Kind;
}

/** Creates all but the flooders. Kubelet cannot start so many at once, so each waits until the last is dealt with. */
export async function startTenants(cluster: Cluster, ns: Namespace, count: number): Promise<Tenant[]> {
  await createHeavyFiles(cluster, ns);
  const many = Array.from({ length: count - FEW.length - FLOODERS.length }, (_, index) => MANY[index % MANY.length]!);
  const tenants = [...many, ...FEW].map((kind, index) => ({ name: `${kind}-${index}`, kind }));
  for (const { name, kind } of tenants) {
    if (kind === 'slow-stops') await ns.createPod(name, slowStoppingPod());
    else await createHeavyPods(ns, [{ name, kind }]);
    await waitFor(`an answer for ${name}`, () => isAnswered(ns, name), { timeoutMs: 300_000, intervalMs: 200 });
  }
  return tenants;
}

export async function startFloods(cluster: Cluster, ns: Namespace, seconds: number): Promise<void> {
  const image = await floodImage(cluster);
  const targets = [agentPort(await cluster.agent.pod()), webhookPort((await webhookPods(cluster))[0]!)];
  for (const [index, name] of FLOODERS.entries()) {
    await ns.createPod(name, floodingPod(image, targets[index]!, Object.keys(FLOODS) as FloodKind[], seconds));
    await waitFor(`${name} to begin`, () => secondsFlooded(ns, name), { timeoutMs: 300_000, intervalMs: 1000 });
  }
}

export async function areFlooding(ns: Namespace): Promise<boolean> {
  const pods = await Promise.all(FLOODERS.map((name) => ns.pod(name)));
  return pods.every(({ status }) => status!.phase === 'Running');
}

/** Prints how many pods of each kind got each Event. */
export async function reportTenants({ api }: Cluster, ns: Namespace, tenants: Tenant[]): Promise<void> {
  // One list, since each takes the busy API server seconds.
  const all = await api.list<CoreV1Event>(`${ns.path}/events?fieldSelector=source=nsprobe`);
  const rows: Record<string, Record<string, number>> = {};
  for (const { name, kind } of tenants) {
    const events = all.filter(({ involvedObject }) => involvedObject.name === name);
    const row = (rows[kind] ??= {});
    for (const column of ['pods', ...new Set(events.map(({ reason }) => reason!))])
      row[column] = (row[column] ?? 0) + 1;
  }
  console.table(rows);
}
