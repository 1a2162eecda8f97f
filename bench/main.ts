// Measures nsprobe beside kubelet's own probes, in one run on one real node. `npm run bench -- --help` has the flags.
import type { V1Node } from '@kubernetes/client-node';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import type { Cluster } from '../test/cluster/cluster.js';
import { CGROUP_V2 } from '../test/cluster/node/cgroups.js';
import { withCluster } from '../test/cluster/start.js';
import { tool } from '../test/cluster/tools/index.js';
import { step } from '../test/support/progress.js';
import { run } from '../test/support/run.js';
import { killToUnready } from './crash.js';
import { Fleet } from './fleet.js';
import { execCost, kubeletCost, kubeletIdle } from './kubelet.js';
import { emptyAgentMemory, nsprobeLoad, startToAllProbed } from './nsprobe.js';
import { HANDLERS, parseOptions, type Scenario } from './options.js';
import { svgPlot } from './plot.js';
import { portOpenToReady } from './ready.js';
import type { Results } from './results.js';
import { markdownTable } from './table.js';
import { webhookLatency } from './webhook.js';

const options = parseOptions();
const wanted = (scenario: Scenario) => options.scenarios.includes(scenario);
const handlers = HANDLERS.filter(wanted);

async function describeMachine({ api, node }: Cluster): Promise<string> {
  const info = (await api.get<V1Node>(`/api/v1/nodes/${node.name}`)).status!.nodeInfo!;
  const nodeJs = (await run([await tool('node24'), '--version'])).stdout.trim();
  const system = `Linux ${info.kernelVersion}, cgroup v${CGROUP_V2 ? 2 : 1}`;
  return `${cpus().length} cores of ${cpus()[0]!.model}, ${system}, kubelet ${info.kubeletVersion}, ${info.containerRuntimeVersion}, Node.js ${nodeJs}.`;
}

/** Only one fleet runs at a time, and the agent only while it is measured. */
async function measure(cluster: Cluster, results: Results): Promise<void> {
  if (wanted('ready')) results.readySeconds = await portOpenToReady(cluster, options);
  if (wanted('crash')) results.crashSeconds = await killToUnready(cluster, options);
  if (wanted('webhook')) results.webhookP99Ms = await webhookLatency(cluster, options);
  if (wanted('exec')) results.kubelet.exec = await execCost(cluster, options);
  if (wanted('scale')) results.emptyAgent = await emptyAgentMemory(cluster, options);
  if (handlers.length === 0 && !wanted('start') && !wanted('scale')) return;

  const fleet = await Fleet.create(cluster, options.pods);
  const idle = options.kubelet && handlers.length > 0 ? await kubeletIdle(cluster, fleet, options) : undefined;
  for (const handler of handlers) results.nsprobe[handler] = await nsprobeLoad(cluster, fleet, handler, 1, options);
  if (wanted('start')) results.startSeconds = await startToAllProbed(cluster, fleet, options);
  if (wanted('scale')) {
    await fleet.growTo(options.scalePods);
    results.crowd = await nsprobeLoad(cluster, fleet, 'http', 1, options);
    const periodSeconds = Math.floor((1000 * options.scalePods) / options.scaleRate) / 1000;
    results.scale = await nsprobeLoad(cluster, fleet, 'http', periodSeconds, options);
  }
  if (idle === undefined) return;
  await fleet.ns.remove();
  for (const handler of handlers) results.kubelet[handler] = await kubeletCost(cluster, handler, idle, options);
}

await withCluster(step, async (cluster) => {
  const { out, ...settings } = options;
  mkdirSync(out, { recursive: true });
  if (options.scenarios.some((scenario) => scenario !== 'exec')) {
    step("Building the agent's image");
    await cluster.agent.loadImage();
  }
  const results: Results = { machine: await describeMachine(cluster), options: settings, nsprobe: {}, kubelet: {} };
  try {
    await measure(cluster, results);
  } finally {
    // A late failure should not cost the figures taken before it.
    writeFileSync(join(out, 'results.json'), `${JSON.stringify(results, null, 2)}\n`);
    writeFileSync(join(out, 'results.svg'), svgPlot(results));
    writeFileSync(join(out, 'results.md'), markdownTable(results));
    console.log(`\n${markdownTable(results)}\nThe table, the raw figures and a plot are in ${out}\n`);
  }
});
