// Measures nsprobe beside kubelet's own probes, on one real node. `npm run bench -- --help` has the flags.
import type { V1Node } from '@kubernetes/client-node';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { CGROUP_V2 } from '../test/support/cluster/node/cgroups.js';
import { withCluster } from '../test/support/cluster/start.js';
import { tool } from '../test/support/cluster/tools/index.js';
import { step } from '../test/support/progress.js';
import { run } from '../test/support/run.js';
import { againstExec } from './against-exec.js';
import { secondsToAllProbed, steadyLoad, withNoPods } from './alone.js';
import { killToUnready } from './crash.js';
import { type Figures, named } from './figures.js';
import { Fleet } from './fleet.js';
import { growth } from './growth.js';
import { handover } from './handover.js';
import { CLIENTS, HANDLERS, parseOptions, type Scenario } from './options.js';
import { svgPlot } from './plot.js';
import { portOpenToReady } from './ready.js';
import { inSandbox } from './sandbox.js';
import { TEST_APP } from './servers.js';
import { kubeletIdleCores, sideBySide } from './side-by-side.js';
import { markdownTable } from './table.js';
import { webhookP99Ms } from './webhook.js';

const options = parseOptions();
const wanted = (scenario: Scenario) => options.scenarios.includes(scenario);

async function describeMachine({ api, node }: Cluster): Promise<string> {
  const info = (await api.get<V1Node>(`/api/v1/nodes/${node.name}`)).status!.nodeInfo!;
  const nodeJs = (await run([await tool('node24'), '--version'])).stdout.trim();
  const system = `Linux ${info.kernelVersion}, cgroup v${CGROUP_V2 ? 2 : 1}`;
  return `${cpus().length} cores of ${cpus()[0]!.model}, ${system}, kubelet ${info.kubeletVersion}, ${info.containerRuntimeVersion}, Node.js ${nodeJs}.`;
}

/** Only one fleet runs at a time, and the agent only while it is measured. */
async function measure(cluster: Cluster, record: (prefix: string, figures: Figures) => void): Promise<void> {
  if (wanted('memory')) record('empty', await withNoPods(cluster, options));
  if (wanted('ready')) record('ready', await portOpenToReady(cluster, options));
  if (wanted('crash')) record('crash', await killToUnready(cluster, options));
  if (wanted('webhook')) record('webhook', { p99Ms: await webhookP99Ms(cluster, options) });
  for (const client of CLIENTS.filter(wanted)) record(client, await againstExec(cluster, client, options));
  if (wanted('sandbox')) record('sandbox', await inSandbox(cluster, options));

  const handlers = HANDLERS.filter(wanted);
  if (handlers.length > 0 || wanted('memory') || wanted('handover') || wanted('scale')) {
    const fleet = await Fleet.create(cluster, options.pods, { app: TEST_APP.app });
    const idleCores = handlers.length > 0 ? await kubeletIdleCores(cluster, options) : undefined;
    if (wanted('memory')) {
      record('alone', await steadyLoad(cluster, fleet, 1, options));
      record('start', { seconds: await secondsToAllProbed(cluster, fleet, options) });
    }
    if (wanted('handover')) record('handover', await handover(cluster, fleet, options));
    if (wanted('scale')) {
      await fleet.growTo(options.scalePods);
      const periodSeconds = Math.floor((1000 * options.scalePods) / options.scaleRate) / 1000;
      record('scale', await steadyLoad(cluster, fleet, periodSeconds, options));
    }
    await fleet.ns.remove();
    if (idleCores !== undefined) record('kubelet', { idleMillicores: idleCores * 1000 });
    for (const handler of handlers) record(handler, await sideBySide(cluster, handler, idleCores!, options));
  }
  if (wanted('growth')) record('growth', await growth(cluster, options));
}

const { out, ...settings } = options;
const runs: Figures[] = [];
mkdirSync(out, { recursive: true });

async function wholeRun(cluster: Cluster): Promise<void> {
  const figures: Figures = {};
  step(`Run ${runs.push(figures)} of ${options.runs}`);
  await cluster.agent.loadImage();
  const machine = await describeMachine(cluster);
  const report = () => `${machine}\n\n${markdownTable(runs)}`;
  await measure(cluster, (prefix, measured) => {
    const listed = Object.entries(measured).map(([name, value]) => `${name} ${value.toPrecision(3)}`);
    step(`  ${prefix}: ${listed.join(', ')}`);
    Object.assign(figures, named(prefix, measured));
    // A late failure should not cost the figures taken before it.
    writeFileSync(join(out, 'results.json'), `${JSON.stringify({ machine, options: settings, runs }, null, 2)}\n`);
    writeFileSync(join(out, 'results.svg'), svgPlot(runs));
    writeFileSync(join(out, 'results.md'), report());
  });
  if (runs.length === options.runs) console.log(`\n${report()}\nThe table, the raw figures and a plot are in ${out}\n`);
}

await withCluster(step, ...Array.from({ length: options.runs }, () => wholeRun));
