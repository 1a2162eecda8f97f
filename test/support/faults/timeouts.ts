// Pods whose probes time out. Each has an annotation and the same probe for kubelet, and so a shadow too.
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cachedFolder } from '../cluster/tools/cache.js';
import type { Namespace } from '../cluster/namespace.js';
import { condition, type PodOptions } from '../cluster/pods.js';
import { waitFor } from '../wait-for.js';

export const TIMING_OUT = { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 1 };

export function createProbedTwice(ns: Namespace, name: string, app: PodOptions['app'], spec?: PodOptions['spec']) {
  const both = { listen: ['0.0.0.0:8080'], readinessProbe: TIMING_OUT, ...app };
  return ns.createPod(name, { probes: { ready: TIMING_OUT }, app: both, spec });
}

/** Waits until the annotation, the shadow and the Event about kubelet's probe all name the cause. */
export async function waitForCause(ns: Namespace, name: string, cause: RegExp): Promise<void> {
  await ns.waitForPod(name, `to be explained by ${cause.source}`, (pod) =>
    ['ready', 'shadow-ready'].every((probe) => cause.test(condition(pod, `nsprobe.io/${probe}`)?.message ?? '')),
  );
  const isExplained = async () =>
    (await ns.events(name)).some(({ reason, message }) => reason === 'ProbeExplained' && cause.test(message!));
  await waitFor(`an Event that says ${cause.source}`, isExplained, { intervalMs: 500 });
}

/** A folder with the file `large`, which takes no room on disk and 256 MiB in the page cache. */
export function folderWithLargeFile(): Promise<string> {
  return cachedFolder('large-file', (folder) => {
    writeFileSync(join(folder, 'large'), '');
    truncateSync(join(folder, 'large'), 256 * 2 ** 20);
  });
}
