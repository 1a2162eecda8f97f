// The controller in a large cluster: `npm run bench:controller -- --help`. It ends with status 1 if it takes too much
// memory, grows faster than the cluster, or writes while nothing is wrong.
import { Command } from 'commander';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { Namespace } from '../test/support/cluster/namespace.js';
import { withCluster } from '../test/support/cluster/start.js';
import { controllerMetrics, controllerPod, controllerWrites } from '../test/support/controller/deployed.js';
import { installChart } from '../test/support/deploy/release.js';
import { step } from '../test/support/progress.js';
import { waitFor } from '../test/support/wait-for.js';
import { checkClaims } from './claims.js';
import { acrossRuns, type Figures } from './figures.js';
import { IdleFleet } from './idle-fleet.js';
import { positive } from './options.js';
import { cpuSeconds, podCgroup } from './usage.js';

const MAX_MIB = 128;
const GRACE_SECONDS = 5;
/** Each pod changes this often, so that a larger cluster has more changes too. */
const SECONDS_BETWEEN_CHANGES = 500;

const options = new Command('npm run bench:controller --')
  .description('Runs the controller on the real API server, with nodes that have no kubelet. Needs root.')
  .option('--nodes <count>', 'it also runs with a tenth of these, and with none', positive, 500)
  .option('--pods <count>', 'gated ones, and likewise', positive, 10_000)
  .option('--seconds <seconds>', 'of steady state', positive, 20)
  .option('--runs <count>', 'at each size, each with a new controller', positive, 3)
  .parse()
  .opts<{ nodes: number; pods: number; seconds: number; runs: number }>();

async function pidOf(cluster: Cluster): Promise<number> {
  const { metadata } = await controllerPod(cluster);
  return (await new Namespace(cluster, 'nsprobe').mainProcess(metadata!.name!)).pid;
}

async function peakMiB(cluster: Cluster): Promise<number> {
  const status = readFileSync(`${cluster.node.proc}/${await pidOf(cluster)}/status`, 'utf8');
  return Number(/^VmHWM:\s+(\d+)/m.exec(status)![1]) / 1024;
}

async function measure(cluster: Cluster, fleet: IdleFleet): Promise<Figures> {
  const [cgroup, old] = [podCgroup(await controllerPod(cluster)), await pidOf(cluster)];
  const [cpuBefore, since] = [cpuSeconds(cluster, cgroup), Date.now()];
  await cluster.node.kill(old, 'SIGKILL');
  await waitFor('a new controller', async () => (await pidOf(cluster)) !== old, { intervalMs: 250 });
  const isWatching = async () => (await controllerMetrics(cluster)).sum('nsprobe_controller_watching') === 1;
  await waitFor('its lists', isWatching, { intervalMs: 500, timeoutMs: 300_000 });
  const [cpuAtStart, began] = [cpuSeconds(cluster, cgroup), Date.now()];

  const changes = Math.round((fleet.pods * options.seconds) / SECONDS_BETWEEN_CHANGES);
  const until = (share: number) => sleep(Math.max(began + share * options.seconds * 1000 - Date.now(), 0));
  for (let count = 1; count <= changes; count++) await fleet.touch(since + count).then(() => until(count / changes));
  await until(1);
  return {
    startCpuSeconds: cpuAtStart - cpuBefore,
    steadyMillicores: ((cpuSeconds(cluster, cgroup) - cpuAtStart) * 1e6) / (Date.now() - began),
    peakMiB: await peakMiB(cluster),
    heapMiB: (await controllerMetrics(cluster)).sum('nodejs_heap_size_used_bytes') / 2 ** 20,
    writes: controllerWrites(cluster, since).length,
  };
}

async function outage(cluster: Cluster, fleet: IdleFleet) {
  const began = Date.now();
  const pods = await fleet.loseATenthOfTheAgents();
  const written = async () =>
    (await controllerMetrics(cluster)).sum('nsprobe_controller_writes_total', { result: 'success' });
  // Each is marked, and then taken out.
  await waitFor('the pods to be taken out', async () => (await written()) >= 2 * pods, {
    intervalMs: 1000,
    timeoutMs: 900_000,
  });
  const seconds = (Date.now() - began) / 1000 - GRACE_SECONDS;
  return {
    pods,
    secondsAfterGrace: seconds,
    requests: controllerWrites(cluster, began).length,
    peakMiB: await peakMiB(cluster),
  };
}

async function bench(cluster: Cluster): Promise<void> {
  await installChart(cluster, { controller: { graceSeconds: GRACE_SECONDS } });
  const fleet = new IdleFleet(cluster, await cluster.createNamespace('fleet'));
  // It would mark the nodes NotReady, and collect the pods, whose owners do not exist.
  await cluster.node.stop('kube-controller-manager');
  await cluster.node.stop('kube-scheduler');

  const sizes: Figures[][] = [];
  for (const share of [0, 0.1, 1]) {
    step(`Growing to ${share * options.nodes} nodes and ${share * options.pods} pods`);
    await fleet.growTo(share * options.nodes, share * options.pods);
    const runs: Figures[] = [];
    while (runs.length < options.runs) runs.push(await measure(cluster, fleet));
    console.table(Object.fromEntries(Object.keys(runs[0]!).map((name) => [name, acrossRuns(runs, name)])), [
      'median',
      'min',
      'max',
    ]);
    sizes.push(runs);
  }
  step('Taking the agents from a tenth of the nodes');
  const lost = await outage(cluster, fleet);
  console.log(lost);

  const isLinear = (name: string) => {
    const [, tenth, whole] = sizes.map((runs) => acrossRuns(runs, name)!.median);
    return whole! <= 10 * tenth!;
  };
  checkClaims({
    [`it stays under ${MAX_MIB} MiB`]: [...sizes.flat(), lost].every((run) => run.peakMiB < MAX_MIB),
    'ten times the cluster costs ten times as much at most': ['startCpuSeconds', 'steadyMillicores', 'peakMiB'].every(
      isLinear,
    ),
    'it writes nothing in steady state': sizes.flat().every(({ writes }) => writes === 0),
  });
}

await withCluster(step, bench);
