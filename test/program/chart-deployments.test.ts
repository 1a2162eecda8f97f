// What a platform team sets on the chart's Deployments, and where the webhook's certificate comes from.
import type { V1Deployment, V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { chartObjects, chartText, renderChart } from '../support/deploy/chart.js';
import { toolIfAny } from '../support/deploy/tool-if-any.js';

const helm = await toolIfAny('helm');
const CA = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const on = { enabled: true };
const EVERYTHING = {
  webhook: on,
  sandboxes: on,
  liveness: on,
  gateInjection: on,
  podMonitor: on,
  prometheusRule: on,
  dashboard: on,
};

async function deploymentOf(name: string, values: object) {
  const deployment = (await renderChart(values))('Deployment', `nsprobe-${name}`) as V1Deployment;
  const { metadata, spec } = deployment.spec!.template;
  return { deployment, metadata: metadata!, spec: spec!, container: spec!.containers[0]! };
}

describe.skipIf(!helm)("the chart's Deployments", () => {
  it('render the same each time, with every feature on', async () => {
    expect(await chartText(EVERYTHING)).toBe(await chartText(EVERYTHING));
  });

  it.each([{}, { certManager: true }])('have commonLabels, as has every object and pod, with %j', async (webhook) => {
    const commonLabels = { team: '007', 'app.kubernetes.io/name': 'other' };
    const apis = ['security.openshift.io/v1', 'admissionregistration.k8s.io/v1/MutatingAdmissionPolicy'];
    const values = { ...EVERYTHING, commonLabels, webhook: { ...on, ...webhook } };
    const objects = (await chartObjects(values, [`--api-versions=${apis.join()}`])) as Partial<V1Deployment>[];
    const labelled = objects.flatMap((object) => [object, object.spec?.template ?? []].flat());
    expect(labelled.length).toBeGreaterThan(35);
    for (const { metadata } of labelled) {
      expect(metadata!.labels).toMatchObject({
        team: '007',
        'app.kubernetes.io/name': expect.stringMatching(/^nsprobe/) as string,
      });
    }
    // A selector cannot be changed by an upgrade.
    expect(JSON.stringify(objects.map(({ spec }) => spec?.selector))).not.toMatch(/team|version/);
  });

  it.each([
    ['controller', 'controller'],
    ['webhook', 'webhook'],
    ['certificate', 'webhook'],
  ])('give the %s the settings of %s', async (name, key) => {
    const term = { matchExpressions: [{ key: 'pool', operator: 'Exists' }] };
    const pod = {
      priorityClassName: 'system-own',
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
      securityContext: { runAsUser: 2_000_000_000, fsGroup: 5 },
    };
    const settings = {
      ...on,
      ...pod,
      deploymentAnnotations: { owner: 'true' },
      podAnnotations: { note: 'a: #b', 'linkerd.io/inject': 'enabled' },
      podLabels: { tier: '1' },
      containerSecurityContext: {
        runAsGroup: 7,
        readOnlyRootFilesystem: false,
        capabilities: { add: ['NET_BIND_SERVICE'] },
      },
    };
    const { deployment, metadata, spec, container } = await deploymentOf(name, { [key]: settings });
    expect([deployment.metadata!.annotations, metadata, spec]).toMatchObject([
      { owner: 'true' },
      { labels: { tier: '1' }, annotations: { note: 'a: #b', 'linkerd.io/inject': 'disabled' } },
      pod,
    ]);
    expect(container.securityContext).toEqual({
      runAsNonRoot: true,
      runAsGroup: 7,
      readOnlyRootFilesystem: false,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
      seccompProfile: { type: 'RuntimeDefault' },
    });
    expect(JSON.stringify((await renderChart({ [key]: settings }))('ResourceQuota'))).toContain('system-own');
  });

  it("do not keep the keeper off the nodes that the webhook's replicas have", async () => {
    const podAntiAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'a' }] };
    const values = { webhook: { ...on, hostNetwork: true, affinity: { podAntiAffinity } } };
    expect((await deploymentOf('webhook', values)).spec).toMatchObject({ affinity: { podAntiAffinity } });
    const { spec } = await deploymentOf('certificate', values);
    expect([spec.affinity, spec.hostNetwork]).toEqual([undefined, undefined]);
  });

  it.each([
    [{}, 'nsprobe-webhook-tls', { 'nsprobe.io/inject-ca': 'true' }, []],
    [{ tlsSecret: 'own', caBundle: CA }, 'own', {}, []],
    [
      { certManager: true },
      'nsprobe-webhook-issued',
      { 'cert-manager.io/inject-ca-from': 'nsprobe/nsprobe-webhook' },
      [{ name: 'nsprobe-self-signed' }, { name: 'nsprobe-ca' }],
    ],
    [
      { issuerRef: { kind: 'ClusterIssuer', name: 'corp' } },
      'nsprobe-webhook-issued',
      { 'cert-manager.io/inject-ca-from': 'nsprobe/nsprobe-webhook' },
      [{ kind: 'ClusterIssuer', name: 'corp' }],
    ],
  ])('with %j, take the certificate from the Secret %s', async (source, secretName, annotations, issuers) => {
    const values = { webhook: { ...on, ...source } };
    expect((await deploymentOf('webhook', values)).spec.volumes).toMatchObject([{ secret: { secretName } }]);
    const objects = await chartObjects(values);
    const ofKind = (pattern: RegExp) => objects.filter(({ kind }) => pattern.test(kind!));
    const configurations = ofKind(/WebhookConfiguration/) as V1MutatingWebhookConfiguration[];
    expect(configurations.map(({ metadata }) => metadata!.annotations)).toEqual(
      Array(2).fill({ 'admissions.enforcer/disabled': 'true', ...annotations }),
    );
    const bundles = configurations.flatMap(({ webhooks }) => webhooks!.map((hook) => hook.clientConfig.caBundle));
    expect(new Set(bundles)).toEqual(new Set(['caBundle' in source ? btoa(CA) : undefined]));
    expect(ofKind(/^Certificate$/)).toMatchObject(issuers.map((issuerRef) => ({ spec: { issuerRef } })));
    const hasKeeper = objects.some(({ metadata }) => metadata!.name === 'nsprobe-certificate');
    expect(hasKeeper).toBe(secretName === 'nsprobe-webhook-tls');
  });

  it.each([
    [{ tlsSecret: 'own' }, 'need each other'],
    [{ caBundle: CA }, 'need each other'],
    [{ tlsSecret: 'own', caBundle: CA, certManager: true }, 'choose one source'],
    [{ tlsSecret: 'own', caBundle: btoa(CA) }, 'not base64'],
    [{ tlsSecret: 'own', caBundle: 'ca.crt' }, '--set-file'],
    [{ tlsSecret: 'own', caBundle: CA + CA.slice(0, 32) }, 'whole certificates'],
    [{ tlsSecret: 'own', caBundle: `${CA}-----BEGIN EC PRIVATE KEY-----` }, 'holds a private key'],
    [{ hostNetwork: true, port: 9797 }, 'the same port of the node'],
  ])('refuse the webhook %j', async (webhook, words) => {
    await expect(chartText({ hostNetwork: true, webhook: { ...on, ...webhook } })).rejects.toThrow(words);
  });

  it.each([
    ['a BOM and CRLF', `\ufeff${CA.replaceAll('\n', '\r\n')}`],
    ['its lines folded', CA.replaceAll('\n', ' ')],
    ['text before it', `Certificate:\n  Data:\n${CA}`],
  ])('take a CA file with %s as a clean one', async (_, caBundle) => {
    const render = (text: string) => chartText({ webhook: { ...on, tlsSecret: 'own', caBundle: text } });
    expect(await render(caBundle)).toBe(await render(CA));
  });

  it('are the same where --reuse-values leaves the newer values out', async () => {
    const missing = {
      port: null,
      issuerRef: null,
      tlsSecret: null,
      caBundle: null,
      certificateResources: null,
      affinity: null,
    };
    expect(await chartText({ commonLabels: null, webhook: { ...on, ...missing } })).toBe(
      await chartText({ webhook: on }),
    );
  });
});
