import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { lintManifest } from '../../../src/manifests/lint.js';
import { repositoryOf } from '../../../src/runtime/relay-opener.js';
import { planPod } from '../../../src/spec/plan.js';
import { injectRelay, takeOver } from '../../../src/webhook/admit.js';
import { admitted, OPTIONS, plan as withoutSandboxes } from '../../support/webhook/admitted.js';

const plan = { ...withoutSandboxes, sandboxes: true };
const ON = { ...OPTIONS, plan, relayImage: 'registry.example.com/nsprobe:1' };
const TCP = { tcpSocket: { port: 80 } };
const reading = (passwordFile: string, more = {}) => JSON.stringify({ redis: { passwordFile }, ...more });
const mounting = (name: string, ...volumeMounts: V1Container['volumeMounts'] & object): V1Container => ({
  name,
  volumeMounts,
});

function sandboxed(
  spec: Partial<V1PodSpec>,
  annotations: Record<string, string> = { 'nsprobe.io/ready': JSON.stringify(TCP) },
): V1Pod {
  const volumes = [
    ...['a', 'b'].map((name) => ({ name, secret: { secretName: name } })),
    { name: 'shared', emptyDir: {} },
  ];
  return {
    metadata: { namespace: 'shop', annotations },
    spec: { runtimeClassName: 'kata', containers: [{ name: 'app' }], volumes, ...spec },
  };
}
const injected = (pod: V1Pod) => admitted(pod, injectRelay, ON).pod;
const relayOf = (pod: V1Pod) => injected(pod).spec!.initContainers?.at(-1);
const problemsOf = (pod: V1Pod, options: Parameters<typeof planPod>[1] = plan) =>
  planPod(pod, options).map(({ problem }) => problem?.message);

it('adds the sidecar once, after the init containers, and no probe follows it', () => {
  const pod = injected(sandboxed({ initContainers: [{ name: 'first' }] }));
  expect(pod.spec!.initContainers!.map(({ name }) => name)).toEqual(['first', 'nsprobe-relay']);
  expect(admitted(pod, injectRelay, ON).patch).toEqual([]);
  expect(planPod(pod, plan)).toMatchObject([{ kind: 'runnable', probe: { containers: ['app'] } }]);
});

it('says what a pod lacks: the sidecar, or the setting', () => {
  expect(problemsOf(sandboxed({}))).toEqual([expect.stringContaining('lacks the sidecar nsprobe-relay')]);
  expect(problemsOf(injected(sandboxed({})), withoutSandboxes)).toEqual([
    expect.stringContaining('set sandboxes.enabled'),
  ]);
});

it('has lint judge a manifest as the webhook will leave it', () => {
  const lint = (pod: V1Pod, sandboxes = true) =>
    lintManifest(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', ...pod }), { sandboxes, allowUngated: true })
      .findings.map(({ message }) => message)
      .join();
  const withFileIn = (name: string) =>
    sandboxed(
      { containers: [mounting('app', { name, mountPath: '/run/nsprobe' })] },
      { 'nsprobe.io/ready': reading('key') },
    );
  expect([lint(withFileIn('a')), lint(withFileIn('shared'))]).toEqual([
    '',
    expect.stringContaining('is read in nsprobe-relay'),
  ]);
  expect(lint(sandboxed({}), false)).toContain('pass --sandboxes');
  expect(lint(sandboxed({ initContainers: [{ name: 'nsprobe-relay' }] }))).toContain('restartPolicy: Always');
});

it.each<[string, V1Pod]>([
  ['another runtime class', sandboxed({ runtimeClassName: 'crun' })],
  ["the node's network", sandboxed({ hostNetwork: true })],
  ['no probe', sandboxed({}, { 'nsprobe.io/ready': ' ' })],
  ['a container of that name', sandboxed({ containers: [{ name: 'nsprobe-relay' }] })],
])('leaves a pod with %s', (_, pod) => {
  expect(admitted(pod, injectRelay, ON).patch).toEqual([]);
});

it('adds it in a takeover only if a probe moves, under the names that the pod would have without it', () => {
  const after = (readinessProbe: object) =>
    admitted(sandboxed({ containers: [{ name: 'app', readinessProbe }] }, {}), takeOver('enabled'), ON).pod.spec!;
  expect(after(TCP)).toMatchObject({
    initContainers: [{ name: 'nsprobe-relay' }],
    readinessGates: [{ conditionType: 'nsprobe.io/ready' }],
  });
  expect(after({ exec: { command: ['true'] } }).initContainers).toBeUndefined();
});

it('sets the resources that every container sets, and no other', () => {
  const [memory, both] = [{ memory: '1Gi' }, { cpu: '1', memory: '1Gi' }];
  const containers = [
    { name: 'a', resources: { requests: both, limits: both } },
    { name: 'b', resources: { requests: both, limits: memory } },
  ];
  expect(relayOf(sandboxed({ containers }))!.resources).toEqual({
    requests: { cpu: '50m', memory: '32Mi' },
    limits: { memory: '32Mi' },
  });
  expect(relayOf(sandboxed({ containers, resources: { limits: both } }))!.resources).toEqual({});
  expect(relayOf(sandboxed({}))!.resources).toEqual({ requests: {}, limits: {} });
});

it("never gives a probe another container's secret, a shared volume's file, or a mount inside another's", () => {
  const containers = [
    mounting(
      'one',
      { name: 'a', mountPath: '/run/nsprobe/db' },
      { name: 'shared', mountPath: '/run/nsprobe/shared' },
      { name: 'b', mountPath: '/etc/b' },
    ),
    mounting('two', { name: 'b', mountPath: '/run/nsprobe/db' }),
    mounting('three', { name: 'b', mountPath: '/run/nsprobe/db/inner' }),
  ];
  const pod = injected(
    sandboxed(
      { containers },
      {
        'nsprobe.io/p1': reading('db/key', { container: 'one' }),
        'nsprobe.io/p2': reading('db/key', { container: 'two' }),
        'nsprobe.io/p3': reading('db/inner/key', { container: 'three' }),
        'nsprobe.io/p4': reading('shared/key', { container: 'one' }),
      },
    ),
  );
  expect(pod.spec!.initContainers![0]!.volumeMounts).toEqual([
    { name: 'a', mountPath: '/run/nsprobe/db', readOnly: true },
  ]);
  expect(problemsOf(pod)).toEqual([
    undefined,
    ...Array<unknown>(3).fill(expect.stringContaining('is read in nsprobe-relay')),
  ]);
});

it('lets no probe that stops a container use a file that the relay may have an older copy of', () => {
  const containers = [mounting('app', { name: 'a', mountPath: '/run/nsprobe/key', subPath: 'key' })];
  const live = reading('key', { type: 'liveness', container: 'app', startupSeconds: 9 });
  const pod = injected(sandboxed({ containers }, { 'nsprobe.io/a': reading('key'), 'nsprobe.io/b': live }));
  expect(problemsOf(pod)).toEqual([undefined, expect.stringContaining('mounted by subPath')]);
});

it.each([
  ['nsprobe', 'docker.io/library/nsprobe:0.1.0', true],
  ['registry.example.com:5000/nsprobe', `registry.example.com:5000/nsprobe:1@sha256:${'a'.repeat(64)}`, true],
  ['registry.example.com:5000/nsprobe', 'registry.example.com:5001/nsprobe:1', false],
  ['nsprobe', 'docker.io/tenant/nsprobe:1', false],
  ['nsprobe', 'example.com/library/nsprobe', false],
])('takes the repository %s to hold %s: %s', (repository, image, isSame) => {
  expect(repositoryOf(image) === repositoryOf(repository)).toBe(isSame);
});
