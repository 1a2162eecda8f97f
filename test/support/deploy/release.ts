import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { join } from 'node:path';
import type { Cluster } from '../cluster/cluster.js';
import { agentImageArchive } from '../cluster/images/agent-image.js';
import { tool } from '../cluster/tools/index.js';
import { waitFor } from '../wait-for.js';
import { checkOut } from './released.js';

const WEBHOOK = '/apis/apps/v1/namespaces/nsprobe/deployments/nsprobe-webhook';
const KEEPER = '/apis/apps/v1/namespaces/nsprobe/deployments/nsprobe-certificate';
const CONTROLLER = '/apis/apps/v1/namespaces/nsprobe/deployments/nsprobe-controller';

async function helm({ node }: Cluster, args: string[], input?: string): Promise<string> {
  return (await node.run([await tool('helm'), ...args, '--namespace=nsprobe'], { input })).stdout;
}

/** NSPROBE_TEST_RELEASE names a commit to install in place of this tree, to see that a test fails without its fix. */
async function chartUnderTest(cluster: Cluster): Promise<string[]> {
  const commit = process.env.NSPROBE_TEST_RELEASE;
  if (!commit) return cluster.agent.loadImage().then(() => ['deploy/chart']);
  const released = await checkOut(commit);
  await cluster.importImage(await agentImageArchive(released, `docker.io/library/nsprobe:${commit}`));
  return [join(released, 'deploy/chart'), `--set=image.tag=${commit}`];
}

/** Installs the chart as the install guide does, or upgrades it to just these values, and waits until all is Ready. */
export async function installChart(cluster: Cluster, values: object = {}): Promise<void> {
  const isInstalled = (await helm(cluster, ['list', '--short'])).trim() !== '';
  // Helm refuses to take over what another test file applied.
  const [chart] = await Promise.all([chartUnderTest(cluster), isInstalled || cluster.agent.remove()]);
  await cluster.kubectl(['apply', '-f', 'deploy/namespace.yaml']);
  const upgrade = ['upgrade', '--install', 'nsprobe', ...chart, '--reset-values', '--values=-'];
  await helm(cluster, upgrade, JSON.stringify(values));
  await cluster.agent.waitForReady();
  if (await cluster.api.find(CONTROLLER)) await waitForRollout(cluster, CONTROLLER);
  if (await cluster.api.find(WEBHOOK)) await waitForWebhook(cluster);
}

export async function uninstallChart(cluster: Cluster): Promise<void> {
  await helm(cluster, ['uninstall', 'nsprobe', '--ignore-not-found', '--no-hooks']);
  await cluster.agent.stop();
}

export function webhookPods({ api }: Cluster): Promise<V1Pod[]> {
  return api.list('/api/v1/namespaces/nsprobe/pods?labelSelector=app.kubernetes.io/name=nsprobe-webhook');
}

async function waitForRollout({ api }: Cluster, deployment: string): Promise<void> {
  await waitFor(`the replicas of ${deployment}`, async () => {
    const { metadata, spec, status } = await api.get<V1Deployment>(deployment);
    const counts = [status!.replicas, status!.updatedReplicas, status!.readyReplicas];
    return status!.observedGeneration === metadata!.generation && counts.every((count) => count === spec!.replicas);
  });
}

/** Waits until every replica is Ready and the API server calls one. */
export async function waitForWebhook(cluster: Cluster): Promise<void> {
  // It is Ready once every hook has the CA bundle.
  if (await cluster.api.find(KEEPER)) await waitForRollout(cluster, KEEPER);
  await waitForRollout(cluster, WEBHOOK);
  await waitFor('the API server to call the webhook', () => isWebhookCalled(cluster), { intervalMs: 300 });
}

/** A warning about a wrong label shows that it is. */
export async function isWebhookCalled({ node }: Cluster): Promise<boolean> {
  const trial = ['run', 'trial', '--image=none', '--dry-run=server', '--labels=nsprobe.io/takeover=trial'];
  return (await node.run([await tool('kubectl'), ...trial])).stderr.includes('nsprobe:');
}
