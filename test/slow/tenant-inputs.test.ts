// What a tenant may put in its pods and their files must not end or freeze the agent, under the chart's own limits.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { cluster, condition, describeCluster, type Namespace } from '../support/cluster/index.js';
import { whileAgentLives } from '../support/costly/agent-life.js';
import {
  createHeavyFiles,
  createHeavyPods,
  HEAVY_PODS,
  type HeavyKind,
  isAnswered,
} from '../support/costly/heavy-pods.js';
import { installChart, uninstallChart, webhookPods } from '../support/deploy/release.js';
import { READY, reasonsOf, startPod, writesIn } from '../support/faults/observe.js';
import { SLOWNESS } from '../support/wait-for.js';

/** An agent that takes longer to notice a broken neighbour counts as frozen. */
const NOTICE_MS = 15_000;
const FULL_NODE = 105;

describeCluster("one tenant's inputs", () => {
  let tenant: Namespace;
  let neighbours: Namespace;
  let rounds = 0;

  async function installBesideNeighbours(values: object = {}): Promise<void> {
    tenant = await cluster.createNamespace(`tenant-${++rounds}`);
    neighbours = await cluster.createNamespace(`neighbours-${rounds}`);
    await Promise.all([installChart(cluster, values), createHeavyFiles(cluster, tenant)]);
    await Promise.all(['healthy', 'fragile'].map((name) => startPod(neighbours, name)));
  }

  async function createAndAwaitAnswers(kind: HeavyKind, count: number): Promise<void> {
    const waiting = Array.from({ length: count }, (_, index) => `${kind}-${index}`);
    await createHeavyPods(
      tenant,
      waiting.map((name) => ({ name, kind })),
    );
    // These pods are large, so each is read only until it has its answer.
    const areAllAnswered = async () => {
      while (waiting[0] && (await isAnswered(tenant, waiting[0]))) waiting.shift();
      return waiting.length === 0;
    };
    await whileAgentLives(cluster, `an answer for each ${kind} pod`, areAllAnswered, 60_000 + count * 3000);
  }

  async function expectNeighboursServed(): Promise<void> {
    const [healthy, fragile] = [await neighbours.app('healthy'), await neighbours.app('fragile')];
    const wanted = (await healthy.stats()).connections + 50;
    await whileAgentLives(
      cluster,
      'a neighbour to be probed',
      async () => (await healthy.stats()).connections >= wanted,
    );

    const hasStatus = (status: string) => async () =>
      condition(await neighbours.pod('fragile'), READY)?.status === status;
    await fragile.setMode('503');
    await whileAgentLives(cluster, 'the broken neighbour to be False', hasStatus('False'), NOTICE_MS);
    await fragile.setMode('ok');
    await whileAgentLives(cluster, 'the mended neighbour to be True', hasStatus('True'), NOTICE_MS);

    const reasons = reasonsOf(writesIn(neighbours, { pod: 'healthy' }));
    expect(reasons.slice(reasons.indexOf('ProbeSucceeded'))).toEqual(['ProbeSucceeded']);
  }

  /** A new agent meets all the pods at once, where the first met them one by one. */
  async function expectNeighboursServedByEachAgent(): Promise<void> {
    await expectNeighboursServed();
    await uninstallChart(cluster);
    await installChart(cluster);
    await expectNeighboursServed();
  }

  // An earlier file may have killed the agent on purpose.
  beforeAll(() => uninstallChart(cluster));
  afterAll(() => uninstallChart(cluster));

  afterEach(async ({ task }) => {
    // It may be frozen, or about to die of what it was sent.
    if (task.result?.state === 'fail') await uninstallChart(cluster);
    await Promise.all([tenant.remove(), neighbours.remove()]);
  }, 480_000 * SLOWNESS);

  it('refuses a DSA key with oversized numbers, and says what to use', async () => {
    await installBesideNeighbours();
    await createAndAwaitAnswers('dsa-key', 1);
    const { message } = await tenant.waitForReason('dsa-key-0', 'InvalidProbe', 'nsprobe.io/p0');
    expect(message).toContain('dsa.pem must hold an ECDSA or EdDSA key, or RSA up to 4096 bits');
    await expectNeighboursServedByEachAgent();
  });

  it('admits other pods while pods of 60,000 annotations and 16 containers are admitted', async () => {
    // Under Fail, a review that times out refuses its pod. With liveness on, all of a container's probes are tried.
    const liveness = { enabled: true, criSocket: cluster.node.criSocket };
    await installBesideNeighbours({ webhook: { enabled: true, failurePolicy: 'Fail' }, liveness });
    const admit = (ns: Namespace, pod: V1Pod) => cluster.api.post<V1Pod>(`${ns.path}/pods?dryRun=All`, pod);
    const gatesOf = ({ spec }: V1Pod) => spec!.readinessGates!.map(({ conditionType }) => conditionType);
    const heavy = tenant.manifest('heavy', HEAVY_PODS['many-annotations']());
    const ordinary = neighbours.manifest('ordinary', {
      app: { readinessProbe: { tcpSocket: { port: 8080 } } },
      labels: { 'nsprobe.io/takeover': 'enabled' },
    });

    let unanswered = 4;
    const heavyAnswers = Promise.allSettled(
      Array.from({ length: unanswered }, () => admit(tenant, heavy).finally(() => unanswered--)),
    );
    while (unanswered > 0) expect(gatesOf(await admit(neighbours, ordinary))).toEqual([READY]);
    for (const answer of await heavyAnswers) {
      if (answer.status === 'rejected') throw answer.reason;
      expect(gatesOf(answer.value)).toContain('nsprobe.io/ready-app');
    }
    const webhooks = (await webhookPods(cluster)).flatMap(({ status }) => status!.containerStatuses!);
    expect(webhooks.map(({ restartCount }) => restartCount)).toEqual([0, 0]);

    await createAndAwaitAnswers('many-annotations', 1);
    await expectNeighboursServed();
  });

  it.for([
    { kind: 'many-containers', count: 2 },
    { kind: 'repeated-value-file', count: 1 },
    { kind: 'long-chain', count: FULL_NODE },
    { kind: 'long-path', count: FULL_NODE },
  ] as const)('has memory for $count of $kind', { timeout: 720_000 * SLOWNESS }, async ({ kind, count }) => {
    await installBesideNeighbours();
    await createAndAwaitAnswers(kind, count);
    await expectNeighboursServedByEachAgent();
  });
});
