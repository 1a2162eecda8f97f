// Looks for leaks: `npm run soak -- --help`. It ends with status 1 if anything has not returned to where it began.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import { withCluster } from '../test/support/cluster/start.js';
import type { AppMode } from '../test/support/cluster/test-app.js';
import { churn, type Footprint, footprint, growth } from '../test/support/faults/churn.js';
import { step } from '../test/support/progress.js';
import { positive } from './options.js';

const MODES: AppMode[] = ['503', 'hang', 'drip', 'stream', 'closed', 'ok'];
const MODE_SECONDS = 10;
const UNSTEADY_PODS = 6;
const SAMPLE_MINUTES = 10;

const options = new Command('npm run soak --')
  .description('Creates and deletes pods, then probes healthy and failing ones for a long time. Needs root.')
  .option('--churn <count>', 'pods to create and delete', positive, 1000)
  .option('--minutes <count>', 'the length of the soak', positive, 60)
  .option('--pods <count>', 'steady pods, each probed every second', positive, 30)
  .parse()
  .opts<{ churn: number; minutes: number; pods: number }>();

const HANDLERS = ['httpGet', 'tcpSocket', 'grpc'];
const probesFor = (index: number) => ({
  ready: { [HANDLERS[index % HANDLERS.length]!]: { host: 'localhost', port: 8080 }, periodSeconds: 1 },
});

/** Takes some pods through every way to fail, again and again. */
async function cycleModes(ns: Namespace, minutes: number): Promise<void> {
  const apps = await Promise.all(Array.from({ length: UNSTEADY_PODS }, (_, index) => ns.app(`unsteady-${index}`)));
  const until = Date.now() + minutes * 60_000;
  while (Date.now() < until) {
    for (const mode of MODES) {
      await Promise.all(apps.map((app) => app.setMode(mode)));
      await sleep(MODE_SECONDS * 1000);
    }
  }
  await ns.waitForReadyPods(options.pods + UNSTEADY_PODS);
}

async function soak(cluster: Cluster): Promise<void> {
  const { agent } = cluster;
  await agent.deploy();
  const pid = await agent.pid();
  const ns = await cluster.createNamespace('soak');
  for (let i = 0; i < options.pods; i++) await ns.createPod(`steady-${i}`, { probes: probesFor(i) });
  for (let i = 0; i < UNSTEADY_PODS; i++) await ns.createPod(`unsteady-${i}`, { probes: probesFor(i) });
  await ns.waitForReadyPods(options.pods + UNSTEADY_PODS);

  step('Warming up, so that code loaded on first use does not look like a leak');
  await Promise.all([cycleModes(ns, 1), churn(cluster, 'warm-up', 20)]);
  const since = Date.now();
  const rows: Record<string, Footprint> = {};
  const take = async (when: string) => {
    rows[when] = await footprint(cluster, 30_000);
    step(`${when}: ${JSON.stringify(rows[when])}`);
  };
  // The figures on the way tell a slow leak from a level that has settled.
  const takeOnTheWay = async () => {
    const began = Date.now();
    for (let minute = SAMPLE_MINUTES; minute < options.minutes; minute += SAMPLE_MINUTES) {
      await sleep(began + minute * 60_000 - Date.now());
      await take(`${minute} min`);
    }
  };
  await take('start');
  await Promise.all([
    takeOnTheWay(),
    cycleModes(ns, options.minutes),
    churn(cluster, 'churn', options.churn).then(() => step(`${options.churn} pods have come and gone`)),
  ]);
  await take('end');

  const metrics = await agent.metrics();
  const steadyWrites = agent.writes(since).filter(({ name }) => name?.startsWith('steady-')).length;
  console.table(rows);
  console.log({
    minutes: Math.round((Date.now() - since) / 60_000),
    attempts: metrics.sum('nsprobe_probe_duration_seconds_count'),
    writes: metrics.sum('nsprobe_condition_writes_total'),
    steadyWrites,
    errors: metrics
      .select('nsprobe_agent_errors_total')
      .flatMap(({ labels, value }) => (value ? `${labels.cause!} ${value}` : [])),
  });
  const faults = growth(rows.start!, rows.end!);
  if (steadyWrites > 0) faults.push(`${steadyWrites} writes to steady pods`);
  if ((await agent.pid()) !== pid) faults.push('the agent restarted');
  if (faults.length > 0) throw new Error(faults.join('\n'));
}

await withCluster(step, soak);
