import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  Api,
  cluster,
  condition,
  describeCluster,
  type PodOptions,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { useIdleNode } from '../../support/deploy/idle-node.js';

const OURS = 'nsprobe.io/mark';
const TIME = '2025-01-01T00:00:00Z';
const conditions = (...list: object[]) => ({ status: { conditions: list } });
const SET = conditions({ type: OURS, status: 'True', reason: 'ProbeSucceeded', lastProbeTime: TIME });
const DELETE = conditions({ type: OURS, $patch: 'delete' });

describeCluster('the admission policy', () => {
  const ns = useNamespace('admission');
  const idleNode = useIdleNode('admission-node');
  const patchStatus = (api: Api, pod: string, patch: object, type?: 'merge') =>
    api.patch<V1Pod>(`${ns.podPath(pod)}/status`, patch, type);
  let agent: Api;

  async function tokenFor(boundObjectRef?: object) {
    const path = '/api/v1/namespaces/nsprobe/serviceaccounts/nsprobe/token';
    const { status } = await cluster.api.post<{ status: { token: string } }>(path, { spec: { boundObjectRef } });
    return new Api(cluster.node, status.token);
  }

  async function expectToSetAndDelete(api: Api, pod: string) {
    // The first deletes what is not there, as a retried write does.
    expect(condition(await patchStatus(api, pod, DELETE), OURS)).toBeUndefined();
    expect(condition(await patchStatus(api, pod, SET), OURS)?.status).toBe('True');
    expect(condition(await patchStatus(api, pod, DELETE), OURS)).toBeUndefined();
  }

  beforeAll(async () => {
    await ns.createPod('own', { labels: { app: 'web' }, gates: ['other'], metadata: { finalizers: ['a.test/hold'] } });
    await ns.createPod('elsewhere', { spec: { nodeName: idleNode } });
    await ns.createPod('unscheduled', { spec: { schedulerName: 'nobody' } });
    await cluster.agent.deploy();
    agent = new Api(cluster.node, await cluster.agent.token());
    await ns.waitForRunning('own');
    await waitFor('the policy to be in force', () =>
      agent.patch(`${ns.podPath('elsewhere')}/status?dryRun=All`, SET).then(
        () => false,
        (error: unknown) => String(error).includes('ValidatingAdmissionPolicy'),
      ),
    );
  });

  const refusal = (words: string) => ({ status: 403, message: expect.stringContaining(words) as string });

  it("lets the agent write its own conditions on its node's pods", () => expectToSetAndDelete(agent, 'own'));

  it.each(['elsewhere', 'unscheduled'])('refuses a pod that is %s', async (pod) => {
    await expect(patchStatus(agent, pod, SET)).rejects.toMatchObject(refusal('on its own node'));
  });

  it.each(['own', 'unscheduled'])('refuses a token that names no node (pod: %s)', async (pod) => {
    await expect(patchStatus(await tokenFor(), pod, SET)).rejects.toMatchObject(refusal('on its own node'));
  });

  it.each([
    ['a changed label', { labels: { app: 'other' } }],
    ['no labels', { labels: null }],
    ['a new annotation', { annotations: { 'nsprobe.io/x': 'tcpSocket: {port: 1}' } }],
    ['no finalizers', { finalizers: null }],
    ['a field that was unset', { generateName: 'other-' }],
  ])('refuses metadata with %s', async (_, metadata) => {
    await expect(patchStatus(agent, 'own', { metadata, ...SET })).rejects.toMatchObject(refusal('metadata'));
  });

  it.each([
    ['another phase', { phase: 'Failed' }],
    ['another IP', { podIP: '10.244.9.9', podIPs: null }],
    ['no container statuses', { containerStatuses: null }],
    ['a field that was unset', { message: 'hello' }],
  ])('refuses a status with %s', async (_, status) => {
    await expect(patchStatus(agent, 'own', { status })).rejects.toMatchObject(refusal('but conditions'));
  });

  it.each([
    ['Ready set', conditions({ type: 'Ready', status: 'True' })],
    ['Ready deleted', conditions({ type: 'Ready', $patch: 'delete' })],
    ['a look-alike added', conditions({ type: 'nsprobe.io.example.com/ready', status: 'True' })],
    ['the list replaced', SET, 'merge' as const],
  ])('refuses conditions with %s', async (_, patch, type?: 'merge') => {
    await expect(patchStatus(agent, 'own', patch, type)).rejects.toMatchObject(refusal('starts with nsprobe.io/'));
  });

  it('leaves other writers alone', async () => {
    const pod = await patchStatus(cluster.api, 'elsewhere', conditions({ type: 'example.com/x', status: 'True' }));
    expect(condition(pod, 'example.com/x')?.status).toBe('True');
  });

  it('lets a write to a recreated pod fail on its UID, which is how the agent tells that it is gone', async () => {
    const patch = { metadata: { uid: '00000000-0000-0000-0000-000000000000' }, ...SET };
    await expect(patchStatus(agent, 'elsewhere', patch)).rejects.toMatchObject({ status: 422 });
  });

  describe('never refuses a rightful write to a pod', () => {
    const standIn = '/api/v1/namespaces/nsprobe/pods/stand-in';
    let idleAgent: Api;

    beforeAll(async () => {
      const spec = { nodeName: idleNode, serviceAccountName: 'nsprobe' };
      await cluster.api.post('/api/v1/namespaces/nsprobe/pods', ns.manifest('stand-in', { spec }));
      idleAgent = await tokenFor({ kind: 'Pod', name: 'stand-in' });
    });
    afterAll(() => cluster.api.delete(`${standIn}?gracePeriodSeconds=0`));

    const others = (types: string[]) => types.map((type, index) => ({ type, status: 'True', reason: `R${index}` }));
    const ownerReferences = [{ apiVersion: 'example.com/v1', kind: 'Owner', name: 'owner', uid: 'u' }];
    const oddStatus = {
      phase: 'Running',
      podIP: '10.244.9.9',
      nominatedNodeName: '',
      conditions: [{ type: 'odd', status: '', lastProbeTime: null }],
      containerStatuses: [{ name: 'app', state: { running: {} }, resources: {}, allocatedResources: { cpu: '1e3' } }],
    };

    it.each<[string, PodOptions['metadata'], object]>([
      ['with-no-conditions', {}, {}],
      ['that-has-finished', {}, { phase: 'Failed', reason: 'Evicted' }],
      ['with-odd-fields', { ownerReferences, labels: { a: '' }, annotations: { b: '\n\u2028' } }, oddStatus],
      ['with-repeated-conditions', {}, { conditions: others(['a', 'b', 'a', 'c', 'b']) }],
      ['with-1000-conditions', {}, { conditions: others(Array.from({ length: 1000 }, (_, index) => `c${index}`)) }],
    ])('%s', async (name, metadata, status) => {
      await ns.createPod(name, { metadata, spec: { nodeName: idleNode } });
      await patchStatus(cluster.api, name, { status }, 'merge');
      await expectToSetAndDelete(idleAgent, name);
    });

    it('that is terminating', async () => {
      await ns.createPod('terminating', { metadata: { finalizers: ['a.test/hold'] }, spec: { nodeName: idleNode } });
      await cluster.api.delete(ns.podPath('terminating'));
      await expectToSetAndDelete(idleAgent, 'terminating');
    });
  });
});
