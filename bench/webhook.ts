// How long one replica of the webhook, installed from the chart, takes over pods that have all three probes to move.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { installChart, uninstallChart, webhookPods } from '../test/support/deploy/release.js';
import { step } from '../test/support/progress.js';
import { podWith, reviewOf } from '../test/support/webhook/requests.js';
import type { Options } from './options.js';
import { quantile } from './stats.js';

const PODS_PER_SECOND = 100;

/** The 99th percentile over TLS from the node. */
export async function webhookP99Ms(cluster: Cluster, options: Options): Promise<number> {
  step(`Measuring the webhook at ${PODS_PER_SECOND} pods a second`);
  const liveness = { enabled: true, criSocket: cluster.node.criSocket };
  await installChart(cluster, { webhook: { enabled: true, replicas: 1 }, liveness });
  const url = `https://${(await webhookPods(cluster))[0]!.status!.podIP!}:9443/mutate`;
  const request = { method: 'POST', body: reviewOf(podWith('enabled')) } as const;

  /** Each is timed from when it was due, so that a slow answer cannot hide the wait of those behind it. */
  const timeOne = async (dueAt: number): Promise<number> => {
    const { status, body } = await cluster.node.http(url, request);
    if (status !== 200 || !body.includes('JSONPatch')) throw new Error(`the webhook answered ${status}: ${body}`);
    return performance.now() - dueAt;
  };
  const p99Over = async (seconds: number): Promise<number> => {
    const began = performance.now();
    const times: Promise<number>[] = [];
    while (times.length < seconds * PODS_PER_SECOND) {
      const dueAt = began + (times.length * 1000) / PODS_PER_SECOND;
      await sleep(Math.ceil(dueAt - performance.now()));
      times.push(timeOne(dueAt));
    }
    return quantile(await Promise.all(times), 0.99);
  };

  await p99Over(options.warmup);
  const p99Ms = await p99Over(options.seconds);
  await uninstallChart(cluster);
  return p99Ms;
}
