import { join } from 'node:path';
import { afterAll, afterEach, expect, it } from 'vitest';
import { cluster, describeCluster, useNamespace, waitFor } from '../support/cluster/index.js';
import { CHART, readRepoFile } from '../support/deploy/chart.js';
import { runCommands } from '../support/deploy/commands.js';
import { isWebhookCalled, uninstallChart, waitForWebhook, webhookPods } from '../support/deploy/release.js';
import { LAST_RELEASE } from '../support/deploy/released.js';
import { helm, installRelease, unnoticed } from '../support/deploy/upgrade.js';
import { startPod } from '../support/faults/observe.js';

const get = (...args: string[]) => cluster.kubectl(['get', '--namespace=nsprobe', '--ignore-not-found', ...args]);
const pathsOf = (kind: string) => get(`${kind}webhookconfiguration/nsprobe`, '-o=jsonpath={..service.path}');
const [UPGRADE, KEEP_CERTIFICATE] = readRepoFile('CHANGELOG.md').match(/(?<=```sh\n).*?(?=```)/gs) as [string, string];

async function installWithWebhook() {
  await installRelease(LAST_RELEASE, '--set=webhook.enabled=true,webhook.replicas=1');
  await waitForWebhook(cluster);
}

describeCluster(`the chart with its webhook, from ${LAST_RELEASE}`, () => {
  const ns = useNamespace('upgrade-chart');
  afterEach(() => uninstallChart(cluster));
  afterAll(() => cluster.api.delete('/api/v1/namespaces/nsprobe/secrets/nsprobe-webhook'));

  it('has the check among the validating webhooks, and the default network policy, after --reuse-values', async () => {
    await installWithWebhook();
    expect(await pathsOf('mutating')).toContain('/check');

    await helm('upgrade', 'nsprobe', CHART, '--reuse-values', '--set=image.tag=');
    await waitForWebhook(cluster);
    expect(await pathsOf('mutating')).toBe('/mutate /mutate/enabled /mutate/localhost /mutate /mutate /mutate');
    expect(await pathsOf('validating')).toBe('/check /check');
    expect(await get('networkpolicy/nsprobe-agent-metrics', '-o=json')).toContain('nsprobe.io/scrape');
  });

  it("changes no pod by the changelog's steps, or on the way back", async () => {
    await installWithWebhook();
    const apps = [await startPod(ns, 'web')];
    await unnoticed(ns, apps, async () => {
      expect(await runCommands(UPGRADE)).toMatch(/ok on node .* ProbeFailed.*\nupgrade-chart +web /s);
    });
    await waitForWebhook(cluster);
    await unnoticed(ns, apps, () => helm('rollback', 'nsprobe'));
    await waitForWebhook(cluster);
    await ns.deletePod('web');
  });

  it('keeps its certificate by those steps, if asked', async () => {
    await installWithWebhook();
    const [old] = await webhookPods(cluster);
    const caFile = join(cluster.node.state, 'ca.crt');
    await runCommands(KEEP_CERTIFICATE.replace('>ca.crt', `>${caFile}`));
    const keep = `--set webhook.tlsSecret=nsprobe-webhook --set-file webhook.caBundle=${caFile}`;
    await runCommands(UPGRADE.split('\n')[0]!, keep);
    const calls: boolean[] = [];
    await waitFor('the old replica to go', async () => {
      calls.push(await isWebhookCalled(cluster));
      return (await webhookPods(cluster)).every(({ metadata }) => metadata!.uid !== old!.metadata!.uid);
    });
    expect(new Set(calls)).toEqual(new Set([true]));
  });
});
