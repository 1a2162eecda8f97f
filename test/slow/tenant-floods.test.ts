// One pod floods the agent's port or the webhook's. Both are installed from the chart, with its default limits.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it } from 'vitest';
import { cluster, condition, describeCluster, type Namespace, waitFor } from '../support/cluster/index.js';
import { agentDeath, webhookDeath } from '../support/costly/agent-life.js';
import { type FloodKind, FLOODS, type FloodTarget } from '../support/costly/floods.js';
import {
  agentPort,
  escapedEnvPod,
  floodImage,
  floodingPod,
  secondsFlooded,
  webhookPort,
} from '../support/costly/tenants.js';
import { installChart, uninstallChart, waitForWebhook, webhookPods } from '../support/deploy/release.js';
import { READY, startPod } from '../support/faults/observe.js';

const FLOOD_SECONDS = 20;
const ALL_FLOODS = Object.keys(FLOODS) as FloodKind[];

const webhook = async () => (await webhookPods(cluster)).find(({ metadata }) => !metadata!.deletionTimestamp)!;

describeCluster('a flooding tenant', () => {
  let image: string;
  let ns: Namespace;
  let namespaces = 0;

  /** Does `meanwhile` again and again during the flood, and returns how it failed. It stops early at a death. */
  async function during(kinds: FloodKind[], target: FloodTarget, meanwhile: () => Promise<unknown>) {
    await ns.createPod('flood', floodingPod(image, target, kinds));
    await waitFor('the flood to begin', () => secondsFlooded(ns, 'flood'), { intervalMs: 200 });
    const failures: string[] = [];
    const isOver = async () => {
      await meanwhile().catch((error: unknown) => failures.push(String(error)));
      const death = (await agentDeath(cluster)) ?? (await webhookDeath(cluster));
      return death ?? (await secondsFlooded(ns, 'flood')) >= FLOOD_SECONDS;
    };
    await waitFor(`${FLOOD_SECONDS} s of flood`, isOver, { timeoutMs: 200_000, intervalMs: 250 });
    return { agent: await agentDeath(cluster), webhook: await webhookDeath(cluster), failures };
  }
  const UNHARMED = { agent: undefined, webhook: undefined, failures: [] };

  /** Under `Fail`, the API server refuses the pod unless the webhook answers in time. */
  async function admit(envBytes: number): Promise<void> {
    const manifest = ns.manifest('admitted', escapedEnvPod(envBytes));
    const { spec } = await cluster.api.post<V1Pod>(`${ns.path}/pods?dryRun=All`, manifest);
    expect([spec!.containers[0]!.readinessProbe, spec!.readinessGates?.length]).toEqual([undefined, 1]);
  }

  beforeAll(async () => {
    // With one replica, no admission can go around the flood.
    const values = { webhook: { enabled: true, replicas: 1, failurePolicy: 'Fail' } };
    [image] = await Promise.all([floodImage(cluster), installChart(cluster, values)]);
  });
  afterAll(() => uninstallChart(cluster));

  beforeEach(async () => {
    ns = await cluster.createNamespace(`floods-${namespaces++}`);
  });

  afterEach(async ({ task }) => {
    await ns.remove();
    if (task.result?.state !== 'fail') return;
    // So that one row's death is not counted against the next.
    await cluster.kubectl(['delete', 'pods', '--all', '--namespace=nsprobe', '--grace-period=1']);
    await cluster.agent.waitForReady();
    await waitForWebhook(cluster);
  });

  it.each<[string, FloodKind[]]>([
    ['pipelines on one connection', ['pipelined']],
    ['pipelines on 60 connections', ['pipelined-60']],
    ['does all that it can at once', ALL_FLOODS],
  ])('that %s leaves the agent to be scraped, and to notice a broken neighbour', async (_, kinds) => {
    const neighbour = await startPod(ns, 'neighbour');
    const url = await cluster.agent.url();
    const outcome = await during(kinds, agentPort(await cluster.agent.pod()), () => cluster.agent.metrics(url));
    expect(outcome).toEqual(UNHARMED);

    expect(condition(await ns.pod('neighbour'), READY)?.status).toBe('True');
    await neighbour.setMode('503');
    await ns.waitForReason('neighbour', 'ProbeFailed');
    expect([(await ns.pod('flood')).status!.phase, await agentDeath(cluster)]).toEqual(['Running', undefined]);
  });

  it.each<[string, FloodKind[]]>([
    ['pipelines on one connection', ['pipelined']],
    ['pipelines on 60 connections', ['pipelined-60']],
    ['does all that it can at once', ALL_FLOODS],
  ])('that %s leaves the webhook to admit pods', async (_, kinds) => {
    const tenAtOnce = () => Promise.all(Array.from({ length: 10 }, () => admit(0)));
    expect(await during(kinds, webhookPort(await webhook()), tenAtOnce)).toEqual(UNHARMED);
  });

  it.each<[string, FloodKind[]]>([
    ['sends the dearest bodies', ['half-large-bodies', 'empty-objects', 'unique-keys', 'wide-text']],
    ['fills every connection as well', ['half-requests', 'wide-text']],
  ])('that %s leaves the webhook to admit a large pod', async (_, kinds) => {
    expect(await during(kinds, webhookPort(await webhook()), () => admit(800_000))).toEqual(UNHARMED);
  });

  it.each([800_000, 3_100_000])('has the probes of a pod with %i bytes of `<` moved', async (bytes) => {
    await admit(bytes);
    expect(await webhookDeath(cluster)).toBeUndefined();
  });
});
