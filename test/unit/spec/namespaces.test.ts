import { expect, it } from 'vitest';
import { includesNamespace, isNamespaceGlob } from '../../../src/spec/namespaces.js';
import { planPod } from '../../../src/spec/plan.js';

const NAMESPACES = ['default', 'kube-system', 'team-a', 'team-ab', 'my-team-a'];

it.each([
  [[], NAMESPACES],
  [['*'], NAMESPACES],
  [['team-a'], ['team-a']],
  [
    ['team-*', 'default'],
    ['default', 'team-a', 'team-ab'],
  ],
  [['team-?'], ['team-a']],
  [['!kube-*', '!*team*'], ['default']],
  [['!team-ab', 'team-*'], ['team-a']],
])('%j takes in %j', (globs, included) => {
  expect(NAMESPACES.filter((name) => includesNamespace(globs, name))).toEqual(included);
});

it.each(['!', 'Team', 'a.b', '[ab]', '!!a', 'a!', 'a'.repeat(64)])('%j is no glob', (text) => {
  expect(isNamespaceGlob(text)).toBe(false);
});

it('makes a probe elsewhere Unsupported, and says why', () => {
  const annotations = { 'nsprobe.io/ready': 'tcpSocket: {port: 80}' };
  const pod = { metadata: { namespace: 'shop', annotations }, spec: { containers: [{ name: 'app' }] } };
  const plan = (...namespaces: string[]) =>
    planPod(pod, { namespaces, unsupportedRuntimeClasses: [], canStopContainers: false });
  expect(plan('shop')[0]!.problem).toBeUndefined();
  expect(plan('!shop')).toMatchObject([
    {
      key: 'nsprobe.io/ready',
      gated: false,
      problem: {
        reason: 'Unsupported',
        message: `the agent's --namespaces leaves out namespace "shop": use kubelet's own probe`,
      },
    },
  ]);
});
