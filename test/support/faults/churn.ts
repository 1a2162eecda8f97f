import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../cluster/cluster.js';

const AT_ONCE = 8;
const SAMPLE_INTERVAL_MS = 230;
/** Compiled code and inline caches settle over the first thousands of attempts. */
const HEAP_ALLOWANCE_MIB = 4;

export interface Footprint {
  descriptors: number;
  helpers: number;
  /** Without the histograms, whose few series stay once they have been used. */
  series: number;
  heapMiB: number;
  residentMiB: number;
}

/** Creates pods, waits for nsprobe's verdict on each, and deletes it. */
export async function churn(cluster: Cluster, namespace: string, count: number): Promise<void> {
  const ns = await cluster.createNamespace(namespace);
  let made = 0;
  const lane = async () => {
    while (made < count) {
      const name = `pod-${made++}`;
      await ns.createPod(name, { probes: { ready: 'httpGet: {host: localhost, port: 8080}\nperiodSeconds: 1' } });
      await ns.waitForPod(
        name,
        'to pass',
        ({ status }) => status?.conditions?.some((c) => c.reason === 'ProbeSucceeded'),
        {
          timeoutMs: 180_000,
          intervalMs: 500,
        },
      );
      await cluster.api.delete(ns.podPath(name));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
  await ns.remove();
}

/** The least of each figure over a while, which leaves out attempts in flight and uncollected garbage. */
export async function footprint({ agent }: Cluster, overMs: number): Promise<Footprint> {
  const url = await agent.url();
  const samples: Footprint[] = [];
  for (const until = Date.now() + overMs; Date.now() < until;) {
    await sleep(SAMPLE_INTERVAL_MS);
    const metrics = await agent.metrics(url);
    samples.push({
      descriptors: metrics.sum('process_open_fds'),
      helpers: agent.helpers().length,
      series: metrics.samples.filter(({ name }) => !name.startsWith('nsprobe_probe_duration_seconds')).length,
      heapMiB: Math.round(metrics.sum('nodejs_heap_size_used_bytes') / 2 ** 20 / 0.1) / 10,
      residentMiB: Math.round(metrics.sum('process_resident_memory_bytes') / 2 ** 20),
    });
  }
  const least = (key: keyof Footprint) => [key, Math.min(...samples.map((sample) => sample[key]))];
  return Object.fromEntries((Object.keys(samples[0]!) as (keyof Footprint)[]).map(least)) as Footprint;
}

/** What has not returned to where it began. */
export function growth(before: Footprint, after: Footprint): string[] {
  const allowed = { descriptors: 0, helpers: 0, series: 0, heapMiB: HEAP_ALLOWANCE_MIB };
  return (Object.keys(allowed) as (keyof typeof allowed)[])
    .filter((key) => after[key] > before[key] + allowed[key])
    .map((key) => `${key} grew from ${before[key]} to ${after[key]}`);
}
