import type { V1Container, V1Pod } from '@kubernetes/client-node';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { SOFTWARE } from '../../../src/migrate/software/table.js';
import { missedTakeover } from '../../../src/takeover/missed.js';
import { PLAN_KEY } from '../../../src/takeover/plan-annotation.js';
import { RECORD_KEY, recordOf } from '../../../src/takeover/record.js';
import { takeOver } from '../../../src/webhook/admit.js';
import { readRepoFile } from '../../support/deploy/chart.js';
import { injectConsul, injectIstio, ownedBy } from '../../support/takeover/stand-ins.js';
import { admitted, CURL, OPTIONS } from '../../support/webhook/admitted.js';
import { HTTP, podWith, WEB } from '../../support/webhook/requests.js';

const ALL = ['ready*', 'startup*', 'live'];
const underLabel = (pod: V1Pod, options: object = {}, label: 'enabled' | 'localhost' = 'enabled') =>
  admitted(pod, takeOver(label), { ...OPTIONS, ...options });
const web = (spec: object = {}, metadata: object = {}, containers?: V1Container[]): V1Pod => {
  const pod = podWith(undefined, containers, spec);
  return structuredClone({ ...pod, metadata: { ...pod.metadata, ...metadata } });
};
const withOwnLabel = (pod: V1Pod): V1Pod => ({
  ...pod,
  metadata: { ...pod.metadata, labels: { ...pod.metadata!.labels, 'nsprobe.io/takeover': 'enabled' } },
});
const requiring = (...terms: object[][]) => ({
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: terms.map((matchExpressions) => ({ matchExpressions })),
      },
    },
  },
});
const isIn = (key: string, ...values: string[]) => ({ key, operator: 'In', values });
const notIn = (key: string, ...values: string[]) => ({ key, operator: 'NotIn', values });
const annotation = (pod: V1Pod, name: string) => parse(pod.metadata!.annotations![`nsprobe.io/${name}`]!) as object;

it('has each row of the table in the docs', () => {
  const page = readRepoFile('docs/takeover.md');
  expect(SOFTWARE.filter(({ id }) => !page.includes(`\`${id}\``))).toEqual([]);
});

describe('an owner', () => {
  it.each([
    ['apps/v1', 'ReplicaSet', undefined, true],
    ['v1', 'ReplicationController', undefined, true],
    ['apps.kruise.io/v1beta1', 'StatefulSet', undefined, true],
    ['example.com/v1', 'StatefulSet', undefined, false],
    ['example.com/v1', 'Widget', ['Widget'], true],
    ['example.com/v1', 'Widget', ['Widget.example.com'], true],
    ['example.com/v1', 'Widget', ['Widget.example.org'], false],
    ['jenkins.io/v1alpha2', 'Jenkins', ['*'], true],
    ['apps/v1', 'ReplicaSet', [], false],
  ])('%s %s, with the kinds %j, lets probes move: %s', (apiVersion, kind, ownerKinds, moves) => {
    const pod = web({}, ownedBy(apiVersion, kind));
    expect(underLabel(pod, { ownerKinds }).probes()).toEqual(moves ? ALL : []);
    expect(underLabel(withOwnLabel(pod), { ownerKinds }).probes()).toEqual(ALL);
  });

  it('counts although it does not call itself the controller', () => {
    const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Widget', name: 'a', uid: 'a' }];
    expect(underLabel(web({}, { ownerReferences })).warnings[0]).toContain('Widget.example.com, is not in');
  });
});

describe('a node with no agent', () => {
  it.each([
    ['virtual node', { nodeSelector: { type: 'virtual-kubelet' } }],
    ['virtual node', { tolerations: [{ key: 'virtual-kubelet.io/provider', operator: 'Exists' }] }],
    ['virtual node', requiring([isIn('pool', 'web')], [isIn('type', 'virtual-kubelet')])],
    ['virtual node', { nodeName: 'virtual-node-aci-linux' }],
    ['Fargate', { schedulerName: 'fargate-scheduler' }],
    ['Windows', requiring([isIn('kubernetes.io/os', 'windows')])],
    ['Windows', { tolerations: [{ key: 'node.kubernetes.io/os', value: 'windows' }] }],
    ['Windows', { nodeSelector: { 'node.kubernetes.io/windows-build': '10.0.20348' } }],
  ])("keeps a pod's probes, unless its own label says otherwise: %s, %j", (reason, spec) => {
    const { probes, warnings } = underLabel(web(spec));
    expect([probes(), warnings[0]]).toEqual([[], expect.stringContaining(reason)]);
    expect(underLabel(withOwnLabel(web(spec))).probes()).toEqual(ALL);
  });

  it.each([
    { tolerations: [{ operator: 'Exists' }] },
    { tolerations: [{ key: 'os', value: 'linux' }] },
    requiring([notIn('type', 'virtual-kubelet'), notIn('kubernetes.io/os', 'windows')]),
  ])('is not feared for %j', (spec) => {
    expect(underLabel(web(spec)).probes()).toEqual(ALL);
  });

  const POOL = { nodeSelector: { pool: 'web' } };
  it.each([
    [POOL, {}, false],
    [POOL, POOL, true],
    [POOL, { nodeSelector: { pool: 'batch' } }, false],
    [POOL, requiring([isIn('pool', 'web')]), true],
    [POOL, requiring([isIn('pool', 'web')], [isIn('zone', 'a')]), false],
    [requiring([notIn('pool', 'batch')]), POOL, true],
    [requiring([notIn('pool', 'batch')]), {}, false],
    [requiring([notIn('eks.amazonaws.com/compute-type', 'fargate'), isIn('kubernetes.io/os', 'linux')]), {}, true],
    [{ tolerations: [] }, { tolerations: [{ key: 'gpu', operator: 'Exists' }] }, false],
    [{ tolerations: [] }, { tolerations: [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }] }, true],
    [{ tolerations: [{ key: 'gpu', operator: 'Exists' }] }, { tolerations: [{ key: 'gpu', value: 'a' }] }, true],
  ])('with agents on %j, a pod on %j moves: %s', (agentPlacement, spec, moves) => {
    expect(underLabel(web(spec), { agentPlacement }).probes()).toEqual(moves ? ALL : []);
    expect(underLabel(withOwnLabel(web(spec)), { agentPlacement }).probes()).toEqual(ALL);
  });

  it.each([{ schedulerName: 'fargate-scheduler' }, { runtimeClassName: 'kata' }])(
    'gives the probes back when a later webhook adds %j',
    (added) => {
      const { pod } = underLabel(web({ readinessGates: [{ conditionType: 'example.com/own' }] }));
      const second = underLabel({ ...pod, spec: { ...pod.spec!, ...added } });
      expect([second.probes(), second.pod.spec!.containers]).toEqual([[], [WEB]]);
      expect(second.pod.spec!.readinessGates).toEqual([{ conditionType: 'example.com/own' }]);
      expect(recordOf(second.pod)).toMatchObject({ moved: [], stayed: { length: 3 } });
    },
  );
});

describe('a mesh', () => {
  const headers = [{ name: 'Host', value: 'shop' }];
  const mixed = {
    name: 'web',
    readinessProbe: {
      httpGet: { port: 8443, path: '/ready', scheme: 'HTTPS', httpHeaders: headers },
      periodSeconds: 3,
    },
    livenessProbe: { tcpSocket: { port: 8080 } },
    startupProbe: { grpc: { port: 9000, service: 'shop' } },
  };

  it("has Istio's rewrite undone, for each handler", () => {
    const { pod } = underLabel(injectIstio(web({}, {}, [mixed])), {}, 'localhost');
    expect(['ready-web', 'live-web', 'startup-web'].map((name) => annotation(pod, name))).toEqual([
      { httpGet: { ...mixed.readinessProbe.httpGet, host: 'localhost' }, periodSeconds: 3, container: 'web' },
      { type: 'liveness', tcpSocket: { port: 8080, host: 'localhost' }, container: 'web' },
      { type: 'startup', grpc: { port: 9000, service: 'shop', host: 'localhost' }, container: 'web' },
    ]);
  });

  const deep = `{"/app-health/web/readyz":{"httpGet":{"port":80,"path":${'['.repeat(9000)}${']'.repeat(9000)}}}}`;
  it.each(['', 'null', '{', '{"/app-health/web/readyz":1}', deep])(
    "leaves Istio's relay when its variable is case %#",
    (value) => {
      const injected = injectIstio(web({}, {}, [mixed]));
      injected.spec!.containers[1]!.env![0]!.value = value;
      const { probes, warnings } = underLabel(injected);
      expect([probes(), warnings[0]]).toEqual([[], expect.stringContaining('ISTIO_KUBE_APP_PROBERS')]);
    },
  );

  it('leaves what Consul rewrote under any label, and moves the rest only to localhost', () => {
    const injected = injectConsul(web({}, {}, [{ ...mixed, startupProbe: undefined }]));
    expect(underLabel(withOwnLabel(injected)).probes()).toEqual([]);
    const { probes, warnings } = underLabel(injected, {}, 'localhost');
    expect(probes()).toEqual(['live-web']);
    expect(warnings).toEqual([
      expect.stringContaining('only while the probe is in the pod'),
      expect.stringContaining('alone'),
    ]);
  });

  it('turns to localhost if Consul comes later, and then changes no more', () => {
    const { pod } = underLabel(injectConsul(underLabel(web()).pod));
    expect(annotation(pod, 'live')).toMatchObject({ type: 'liveness', httpGet: { port: 'http', host: 'localhost' } });
    expect(underLabel(pod).patch).toEqual([]);
  });
});

describe('the record', () => {
  it('is in the format that later releases must read', () => {
    const { pod } = underLabel(web({}, {}, [{ ...WEB, livenessProbe: CURL, startupProbe: undefined }]));
    expect(JSON.parse(pod.metadata!.annotations![RECORD_KEY]!)).toEqual({
      label: 'enabled',
      moved: [{ container: 'web', type: 'readiness', to: 'nsprobe.io/ready', was: HTTP }],
      stayed: [{ container: 'web', type: 'liveness', why: expect.stringContaining('webhook.exec') as string }],
    });
  });

  it('is bounded, however many probes stay', () => {
    const containers = Array.from({ length: 2000 }, (_, index) => ({ ...WEB, name: `c${index}` }));
    expect(recordOf(underLabel(web({}, {}, containers)).pod)).toMatchObject({ stayed: { length: 16 }, more: 5968 });
  });

  it('is not given to a pod with no probe, unless a dry run asks for a plan', () => {
    const pod = web({}, { annotations: { [PLAN_KEY]: 'localhost' } }, [{ name: 'idle' }]);
    expect(underLabel(pod).patch).toEqual([]);
    expect(recordOf(admitted(pod, takeOver('enabled'), OPTIONS, { dryRun: true }).pod)?.label).toBe('localhost');
  });

  it('can be forged to say anything, and the pod is still read', () => {
    const junk = fc.jsonValue({ maxDepth: 3 });
    const was = fc.oneof(junk, fc.record({ httpGet: fc.record({ port: junk, path: junk }) }));
    const entry = fc.oneof(
      junk,
      fc.record({ container: fc.constant('web'), type: fc.constant('liveness'), to: fc.constant('nsprobe.io/a'), was }),
    );
    const record = fc.record({ label: fc.constant('enabled'), moved: fc.array(entry), stayed: fc.array(junk) });
    const property = fc.property(fc.oneof(junk, record), fc.boolean(), (forged, hasConsul) => {
      const annotations = { [RECORD_KEY]: JSON.stringify(forged), 'nsprobe.io/a': 'tcpSocket: {port: 1}' };
      const pod = web(hasConsul ? {} : { schedulerName: 'fargate-scheduler' }, { annotations }, [{ name: 'web' }]);
      expect(underLabel(hasConsul ? injectConsul(pod) : pod).result).not.toBe('error');
    });
    fc.assert(property, { seed: 20261231, numRuns: 200 });
  });
});

describe('a missed takeover', () => {
  const withoutRecord = () => {
    const { pod } = underLabel(web({}, {}, [{ ...WEB, livenessProbe: CURL }]));
    return {
      ...pod,
      metadata: { annotations: { 'nsprobe.io/ready': pod.metadata!.annotations!['nsprobe.io/ready']! } },
    };
  };

  it.each([
    ['a pod that the webhook never saw', web(), 'enabled', true],
    ['one with its own label', withOwnLabel(web()), undefined, true],
    ['one with no label', web(), undefined, false],
    ['one that opted out', web({}, { labels: { 'nsprobe.io/takeover': 'disabled' } }), 'enabled', false],
    ['one whose probes stayed', underLabel(web({ hostNetwork: true })).pod, 'enabled', false],
    ["an operator's, whose probes would stay", web({}, ownedBy('tekton.dev/v1', 'TaskRun')), 'enabled', false],
    [
      'one whose record it does not bear out',
      web({}, { annotations: { [RECORD_KEY]: underLabel(web()).pod.metadata!.annotations![RECORD_KEY] } }),
      'enabled',
      true,
    ],
    ['one that a release with no records took over', withoutRecord(), 'enabled', false],
  ])('is told for %s', (_, pod, label, isMissed) => {
    expect(missedTakeover(pod, label)).toBe(isMissed);
  });
});

it.each([
  ['kubectl', 'Update', true],
  ['kubectl1.34.3', 'Update', true],
  ['kubectl.exe', 'Update', true],
  ['kubectl', 'Apply', false],
  ['kubectl-create', 'Update', false],
  ['velero', 'Update', false],
])('takes a copy made by %s, as an %s, for a debug copy: %s', (manager, operation, isDebug) => {
  const { pod } = underLabel(web({}, { annotations: { 'nsprobe.io/own': 'tcpSocket: {port: 1}' } }));
  const copy = { ...pod, metadata: { ...pod.metadata, managedFields: [{ manager, operation }] } };
  expect(underLabel(copy).probes()).toEqual(isDebug ? ['own'] : ['ready*', 'startup*', 'live', 'own']);
});
