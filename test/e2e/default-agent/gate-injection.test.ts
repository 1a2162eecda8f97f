import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { planPod } from '../../../src/spec/plan.js';
import { probeOf } from '../../../src/spec/types.js';
import { cluster, describeCluster, type PodOptions, useNamespace, waitFor } from '../../support/cluster/index.js';
import { renderChart } from '../../support/deploy/chart.js';

const READINESS = 'tcpSocket: {port: 8080}';
const LIVENESS = `${READINESS}\ncontainer: app\n`;
const withText = (contains: string) => ({ httpGet: { port: 8080 }, expect: { contains } });

describeCluster('gate injection', () => {
  const ns = useNamespace('gate-injection');
  const excluded = useNamespace('gate-injection-excluded');
  let manifests: string;

  async function gatesOf(options: PodOptions, { path } = ns) {
    const manifest = ns.manifest('web', { gates: [], ...options });
    const { spec } = await cluster.api.post<V1Pod>(`${path}/pods?dryRun=All`, manifest);
    return (spec!.readinessGates ?? []).map(({ conditionType }) => conditionType).sort();
  }

  beforeAll(async () => {
    // The selector also keeps the policy away from later files while its removal spreads.
    const values = [ns.name, excluded.name];
    const namespaceSelector = { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] };
    const objectSelector = { matchExpressions: [{ key: 'trial', operator: 'DoesNotExist' }] };
    const pick = await renderChart({
      namespaces: ['gate-injectio?*', '!*-excluded'],
      gateInjection: { enabled: true, namespaceSelector, objectSelector },
    });
    const sandbox = { apiVersion: 'node.k8s.io/v1', kind: 'RuntimeClass', metadata: { name: 'kata-x' }, handler: 'x' };
    const items = [sandbox, pick('MutatingAdmissionPolicy'), pick('MutatingAdmissionPolicyBinding')];
    manifests = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    await cluster.kubectl(['apply', '-f', '-'], manifests);
    await waitFor('the policy to be in force', async () => (await gatesOf({ probes: { a: READINESS } })).length);
  });
  afterAll(() => cluster.kubectl(['delete', '-f', '-'], manifests));

  it('adds no gate in a namespace where the agent does not act', async () => {
    expect(await gatesOf({ probes: { a: READINESS } }, excluded)).toEqual([]);
  });

  it('adds each missing gate once, and keeps the others', async () => {
    const readinessGates = [{ conditionType: 'example.com/lb' }, { conditionType: 'nsprobe.io/a' }];
    const probes = { a: READINESS, b: READINESS, c: READINESS, live: `${LIVENESS}type: liveness` };
    const metadata = { annotations: { 'not-nsprobe.io/d': READINESS } };
    expect(await gatesOf({ probes, metadata, spec: { readinessGates } })).toEqual([
      'example.com/lb',
      'nsprobe.io/a',
      'nsprobe.io/b',
      'nsprobe.io/c',
    ]);
  });

  it.each<[string | undefined, string | object]>([
    ['readiness', READINESS],
    ['readiness', `type: readiness\n${READINESS}`],
    ['readiness', `\uFEFF# type: liveness\r\n${READINESS} # type: liveness`],
    ['readiness', 'httpGet: {port: 8080, path: /liveness?type:liveness}'],
    ['readiness', `httpGet: {port: 8080}\nexpect: {contains: 'it''s {"type": "liveness"}'}`],
    ['readiness', withText('{"type":"liveness"}')],
    ['readiness', withText('a, type: liveness')],
    ['readiness', withText('type: liveness')],
    ['readiness', 'httpGet: {port: 8080}\nexpect:\n  contains: type:liveness'],
    ['liveness', `${LIVENESS}type: liveness`],
    ['liveness', `\uFEFFtype: Liveness # it's this\r\n${LIVENESS}`],
    ['liveness', `${LIVENESS}'type' : "LIVENESS"`],
    ['liveness', `${LIVENESS}type: # which\n  liveness`],
    ['liveness', "httpGet:\n  port: 8080\n  path: /it's\ntype: liveness\ncontainer: 'app'"],
    ['liveness', '{tcpSocket: {port: 8080},type: liveness, container: app}'],
    ['liveness', { ...withText('a "#, b'), type: 'liveness', container: 'app' }],
    ['startup', `${LIVENESS}type: startup`],
    [undefined, ''],
    [undefined, '\uFEFF \r\n\t'],
    [undefined, `# ${READINESS}\n`],
  ])('agrees with the agent on %s: %j', async (type, text) => {
    const options = { probes: { a: text }, gates: [] };
    const plan = planPod(ns.manifest('web', options), { unsupportedRuntimeClasses: [], canStopContainers: true });
    expect(plan.map((entry) => probeOf(entry)?.type ?? entry.problem)).toEqual(type ? [type] : []);
    expect(await gatesOf(options)).toEqual(type === 'readiness' ? ['nsprobe.io/a'] : []);
  });

  it.each([
    ['16 KB of other text', `liveness ${'a '.repeat(8000)}`],
    ['4 KB that must be cut into tokens', `type: liveness ${'a '.repeat(2000)}`],
  ])("stays within CEL's cost limit for 16 probes, each with %s", async (_, text) => {
    const probes = Object.fromEntries(Array.from({ length: 16 }, (_, index) => [`p${index}`, withText(text)]));
    expect(await gatesOf({ probes })).toHaveLength(16);
  });

  it.each<[string, PodOptions]>([
    ['has no probe', { probes: {} }],
    ['is left out by the selector', { labels: { trial: 'yes' } }],
    ['uses hostNetwork', { spec: { hostNetwork: true } }],
    ['is for Windows', { spec: { os: { name: 'windows' } } }],
    ['has a network stack of its own', { spec: { runtimeClassName: 'kata-x' } }],
    ['is a mirror', { metadata: { annotations: { 'kubernetes.io/config.mirror': '' } }, spec: { nodeName: 'n' } }],
  ])('gives no gate to a pod that %s', async (_, options) => {
    expect(await gatesOf({ probes: { a: READINESS }, ...options })).toEqual([]);
  });
});
