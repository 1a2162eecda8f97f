import type { V1MutatingWebhookConfiguration, V1Pod, V1Secret } from '@kubernetes/client-node';
import { X509Certificate } from 'node:crypto';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { makeKeyPair } from '../../../src/certificate/self-signed.js';
import { Api, cluster, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { chartText } from '../../support/deploy/chart.js';
import { installChart, uninstallChart, webhookPods } from '../../support/deploy/release.js';

const SECRETS = '/api/v1/namespaces/nsprobe/secrets';
const SECRET = `${SECRETS}/nsprobe-webhook-tls`;
const CONFIGURATION = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nsprobe';
const values = (webhook: object = {}) => ({ webhook: { enabled: true, replicas: 1, ...webhook } });

// The steps build on each other.
describeCluster("the webhook's certificate", () => {
  const ns = useNamespace('certificate');
  const certificate = async () => atob((await cluster.api.get<V1Secret>(SECRET)).data?.['tls.crt'] ?? '');
  const bundles = async () =>
    (await cluster.api.get<V1MutatingWebhookConfiguration>(CONFIGURATION)).webhooks!.map(({ clientConfig }) =>
      atob(clientConfig.caBundle ?? ''),
    );
  const isTakenOver = async () => {
    const app = { readinessProbe: { tcpSocket: { port: 8080 } } };
    const pod = ns.manifest('web', { app, labels: { 'nsprobe.io/takeover': 'enabled' } });
    return !(await cluster.api.post<V1Pod>(`${ns.path}/pods?dryRun=All`, pod)).spec!.containers[0]!.readinessProbe;
  };

  beforeAll(() => installChart(cluster, values()));
  afterAll(async () => {
    await uninstallChart(cluster);
    await cluster.api.delete(`${SECRETS}/own`);
  });

  it.each([[[]], [['--server-side', '--field-manager=helm']]])('outlasts a GitOps sync with %j', async (flags) => {
    const before = [await certificate(), await bundles()];
    await cluster.kubectl(['apply', ...flags, '-f', '-'], await chartText(values(), ['--no-hooks']));
    expect([await certificate(), await bundles(), await isTakenOver()]).toEqual([...before, true]);
  });

  it('is trusted again after something has taken the CA bundle away', async () => {
    await cluster.api.patch(CONFIGURATION, [{ op: 'remove', path: '/webhooks/0/clientConfig/caBundle' }], 'json');
    const cert = await certificate();
    await waitFor('every hook to have it', async () => (await bundles()).every((bundle) => bundle === cert));
    await waitFor('a takeover', isTakenOver);
  });

  it('is replaced once its Secret is emptied, and no takeover is missed meanwhile', async () => {
    const [old, [pod]] = [await certificate(), await webhookPods(cluster)];
    await cluster.api.patch(SECRET, { data: null }, 'merge');
    const taken: boolean[] = [];
    const waitTakingOver = (what: string, check: () => Promise<unknown>) =>
      waitFor(what, async () => taken.push(await isTakenOver()) && check(), { intervalMs: 200 });
    await waitTakingOver(
      'both to be trusted',
      async () => (await bundles())[0] === `${await certificate()}${old}` && certificate(),
    );
    // An edit has kubelet renew the pod's volumes now, and not within a minute.
    await cluster.kubectl(['annotate', '-n', 'nsprobe', 'pod', pod!.metadata!.name!, 'renew=now']);
    const expiry = String(Date.parse(new X509Certificate(await certificate()).validTo) / 1000);
    const metrics = `/api/v1/namespaces/nsprobe/pods/https:${pod!.metadata!.name!}:9443/proxy/metrics`;
    await waitTakingOver('the webhook to use it', async () =>
      (await cluster.api.text('GET', metrics)).includes(expiry),
    );
    expect(new Set([...taken, await isTakenOver()])).toEqual(new Set([true]));
  });

  it("is all that its keeper's token may change", async () => {
    const keeper = new Api(
      cluster.node,
      (await cluster.kubectl(['create', 'token', '-n', 'nsprobe', 'nsprobe-certificate'])).trim(),
    );
    const outcomeOf = (request: Promise<unknown>) => request.then(() => 'allowed', String);
    const change = (op: string, path: string, value?: unknown) =>
      outcomeOf(keeper.patch(`${CONFIGURATION}?dryRun=All`, [{ op, path, value }], 'json'));
    expect(await change('replace', '/webhooks/0/clientConfig/caBundle', btoa('other'))).toBe('allowed');
    for (const refused of await Promise.all([
      change('replace', '/webhooks/0/rules/0/resources', ['secrets']),
      change('replace', '/webhooks/0/clientConfig/service/namespace', ns.name),
      change('replace', '/webhooks/0/clientConfig', { url: 'https://127.0.0.1:1' }),
      change('replace', '/webhooks/0/name', 'other.takeover.nsprobe.io'),
      change('remove', '/webhooks/0/matchConditions'),
      change('remove', '/webhooks/0'),
      change('remove', '/webhooks'),
      change('add', '/metadata/finalizers', ['example.com/hold']),
    ])) {
      expect(refused).toContain('nsprobe may');
    }
    expect(await outcomeOf(keeper.get(SECRETS))).toContain('cannot list');
  });

  it("can come from a Secret of the user's, for a webhook on another port of the node", async () => {
    const { cert, key } = await makeKeyPair('nsprobe-webhook.nsprobe.svc', Date.now());
    const stringData = { 'tls.crt': cert, 'tls.key': key };
    await cluster.api.post(SECRETS, { metadata: { name: 'own' }, type: 'kubernetes.io/tls', stringData });
    await installChart(cluster, values({ tlsSecret: 'own', caBundle: cert, hostNetwork: true, port: 10260 }));
    await waitFor('the old replica to go', async () => (await webhookPods(cluster)).length === 1);
    const [{ status }] = (await webhookPods(cluster)) as [V1Pod];
    const fingerprintOf = (pem: string) => new X509Certificate(pem).fingerprint256;
    expect(new Set((await bundles()).map(fingerprintOf))).toEqual(new Set([fingerprintOf(cert)]));
    expect([status!.podIP, await isTakenOver()]).toEqual([status!.hostIP, true]);
    expect(await cluster.api.find(SECRET)).toBeUndefined();
  });
});
