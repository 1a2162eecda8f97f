import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import type { EventRecorder } from '../../../src/kube/events.js';
import { systemClock } from '../../../src/util/clock.js';
import { Api, cluster, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { checkOut, LAST_RELEASE } from '../../support/deploy/released.js';

const refusal = (words: string) => ({ status: 403, message: expect.stringContaining(words) as string });

describeCluster('the admission policy for Events', () => {
  const ns = useNamespace('event-policy');
  const pod = { apiVersion: 'v1', kind: 'Pod', namespace: ns.name, name: 'web', uid: 'u' };
  let agent: Api;

  const create = (fields: object, api = agent, namespace = ns.name) =>
    api.post(`/api/v1/namespaces/${namespace}/events?dryRun=All`, {
      metadata: { name: 'trial' },
      involvedObject: pod,
      source: { component: 'nsprobe', host: cluster.node.name },
      reportingComponent: 'nsprobe',
      reportingInstance: cluster.node.name,
      ...fields,
    });
  const outcomeOf = (request: Promise<unknown>) => request.then(() => 'created', String);

  beforeAll(async () => {
    await cluster.agent.deploy();
    agent = new Api(cluster.node, await cluster.agent.token());
    await waitFor('the policy to be in force', async () =>
      (await outcomeOf(create({ source: {} }))).includes('ValidatingAdmissionPolicy'),
    );
  });

  it("lets the running agent's Events through", async () => {
    await ns.createPod('invalid', { probes: { ready: 'httpGet: {prot: 8080}' } });
    await waitFor('its Event', async () =>
      (await ns.events('invalid')).some(({ reason }) => reason === 'InvalidProbe'),
    );
  });

  it("lets the last release's Events through, since its agents run on during an upgrade", async () => {
    const file = join(await checkOut(LAST_RELEASE), 'src/kube/events.ts');
    const released = (await import(file)) as { EventRecorder: new (options: object) => EventRecorder };
    const outcome = await new Promise((resolve) => {
      const client = {
        request: (_: string, path: string, body: object) => agent.post(path, body).then(resolve) as never,
      };
      const recorder = new released.EventRecorder({
        client,
        nodeName: cluster.node.name,
        clock: systemClock,
        onDropped: resolve,
      });
      recorder.record(pod, { type: 'Warning', reason: 'Unhealthy', message: 'it failed' });
    });
    expect(outcome).toMatchObject({ kind: 'Event', reason: 'Unhealthy' });
  });

  it('refuses another component, in either field', async () => {
    const host = cluster.node.name;
    const others = [
      { source: { component: 'kubelet', host } },
      { source: { host } },
      { reportingComponent: 'kubelet' },
    ];
    for (const fields of others)
      await expect(create(fields)).rejects.toMatchObject(refusal('as the component nsprobe'));
  });

  it.each([
    { source: { component: 'nsprobe', host: 'other' } },
    { source: { component: 'nsprobe' } },
    { reportingInstance: 'other' },
  ])('refuses another node: %j', async (fields) => {
    await expect(create(fields)).rejects.toMatchObject(refusal('from its own node'));
  });

  it('refuses a token that names no node', async () => {
    const token = await cluster.kubectl(['create', 'token', 'nsprobe', '--namespace=nsprobe']);
    const nowhere = { source: { component: 'nsprobe' }, reportingInstance: '' };
    for (const fields of [{}, nowhere]) {
      await expect(create(fields, new Api(cluster.node, token.trim()))).rejects.toMatchObject(refusal('own node'));
    }
  });

  it.each([
    ['a Node', { involvedObject: { apiVersion: 'v1', kind: 'Node', name: 'node' } }, 'default'],
    ['a Service', { involvedObject: { ...pod, kind: 'Service' } }, ns.name],
    ["another group's Pod", { involvedObject: { ...pod, apiVersion: 'example.com/v1' } }, ns.name],
    ['a pod and a Node', { related: { apiVersion: 'v1', kind: 'Node', name: 'node' } }, ns.name],
    ["another namespace's pod", { eventTime: '2025-01-01T00:00:00.000000Z', action: 'A', reason: 'R' }, 'default'],
  ])('refuses an Event about %s', async (_, fields, namespace) => {
    await expect(create(fields, agent, namespace)).rejects.toMatchObject(refusal('only about a Pod'));
  });

  it('leaves other writers alone', async () => {
    expect(await outcomeOf(create({ source: { component: 'kubelet' } }, cluster.api))).toBe('created');
  });

  describe('in the group events.k8s.io', () => {
    const createAsKubelet = () =>
      outcomeOf(
        agent.post(`/apis/events.k8s.io/v1/namespaces/${ns.name}/events?dryRun=All`, {
          metadata: { name: 'trial' },
          regarding: pod,
          eventTime: '2025-01-01T00:00:00.000000Z',
          type: 'Normal',
          action: 'Kill',
          reason: 'Killing',
          reportingController: 'kubelet',
          reportingInstance: cluster.node.name,
        }),
      );

    it('holds too, should another role allow what the chart does not', async () => {
      expect(await createAsKubelet()).toContain('cannot create resource');
      const inNamespace = (...args: string[]) => cluster.kubectl(['create', `--namespace=${ns.name}`, ...args]);
      await inNamespace('role', 'more', '--verb=create', '--resource=events.events.k8s.io');
      await inNamespace('rolebinding', 'more', '--role=more', '--serviceaccount=nsprobe:nsprobe');
      await waitFor(
        'the role to be in force',
        async () => !(await createAsKubelet()).includes('cannot create resource'),
      );
      expect(await createAsKubelet()).toContain('as the component nsprobe');
    });
  });
});
