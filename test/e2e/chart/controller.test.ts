// The controller on the real API server, for a node that has no kubelet. test/matrix/unattended.test.ts has real ones.
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Api, cluster, condition, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { controllerPod, controllerWrites } from '../../support/controller/deployed.js';
import { useIdleNode } from '../../support/deploy/idle-node.js';
import { nsprobe } from '../../support/deploy/nsprobe.js';
import { installChart, uninstallChart } from '../../support/deploy/release.js';
import { probe, READY } from '../../support/faults/observe.js';

const PASSED = { type: READY, status: 'True', reason: 'ProbeSucceeded', lastProbeTime: '2026-01-01T00:00:00Z' };

describeCluster('the controller', () => {
  const ns = useNamespace('controller');
  const idleNode = useIdleNode('controller-node');
  const setConditions = (api: Api, pod: string, ...conditions: object[]) =>
    api.patch(`${ns.podPath(pod)}/status`, { status: { conditions } });
  const tokenOf = async (namespace: string, account: string) =>
    (await cluster.kubectl(['create', 'token', account, '-n', namespace])).trim();

  beforeAll(async () => {
    await installChart(cluster, { controller: { graceSeconds: 3, replicas: 2 } });
    const owner = await cluster.api.post<{ metadata: { uid: string } }>(`${ns.path}/configmaps`, {
      metadata: { name: 'web' },
    });
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'web', uid: owner.metadata.uid, controller: true },
    ];
    await ns.createPod('served', { probes: { ready: probe() }, metadata: { ownerReferences } });
    await ns.waitForReady('served');
    const stranded = { probes: { ready: probe() }, spec: { nodeName: idleNode } };
    for (const [name, stored, metadata] of [
      ['replica', PASSED, { ownerReferences }],
      ['single', PASSED],
      ['released', { ...PASSED, reason: 'Released' }],
      ['failed', { ...PASSED, status: 'False', reason: 'ProbeFailed', message: 'status 503' }],
    ] as const) {
      await ns.createPod(name, { ...stranded, metadata: metadata as object });
      await setConditions(cluster.api, name, stored);
    }
    await ns.createPod('waiting', stranded);
  });
  afterAll(() => uninstallChart(cluster));

  it('marks the pods of a node with no agent, and takes out the one that can be spared', async () => {
    await ns.waitForPod('replica', 'to be taken out', (pod) => condition(pod, READY)!.status === 'False');
    await ns.waitForReason('waiting', 'Unverified');
    const states = (await ns.pods()).map((pod) =>
      [pod.metadata!.name, condition(pod, READY)!.status, condition(pod, READY)!.reason].join(' '),
    );
    expect(states).toEqual([
      'failed False ProbeFailed',
      'released True Released',
      'replica False Unverified',
      'served True ProbeSucceeded',
      'single True Unverified',
      'waiting False Unverified',
    ]);
    expect(condition(await ns.pod('replica'), READY)!.lastProbeTime).toBe(PASSED.lastProbeTime);
  });

  it('says so in one Event that names the node, although two of it run', async () => {
    await waitFor('the Events', async () => (await ns.events('replica')).length === 2);
    expect(await ns.events('waiting')).toMatchObject([
      {
        type: 'Warning',
        reason: 'Unverified',
        source: { component: 'nsprobe-controller' },
        message: expect.stringContaining(idleNode) as string,
      },
    ]);
    const landed = controllerWrites(cluster).filter(({ namespace, code }) => namespace === ns.name && code === 200);
    expect(landed.map(({ name }) => name).sort()).toEqual(['failed', 'replica', 'replica', 'single', 'waiting']);
  });

  it('lets a developer with rights in one namespace see which verdicts are being checked', async () => {
    await cluster.kubectl(['create', 'role', 'pods', '-n', ns.name, '--verb=list', '--resource=pods']);
    await cluster.kubectl([
      'create',
      'rolebinding',
      'pods',
      '-n',
      ns.name,
      '--role=pods',
      `--serviceaccount=${ns.name}:default`,
    ]);
    const kubeconfig = cluster.writeKubeconfig(await tokenOf(ns.name, 'default'));
    const table = await waitFor(
      'the role to apply',
      async () => (await nsprobe('status', '-n', ns.name, '--kubeconfig', kubeconfig)).stdout,
    );
    const rows = table
      .trim()
      .split('\n')
      .map((line) => line.split(/ {3,}/));
    expect(rows.map((row) => `${row[0]!} ${row[6]!}`)).toEqual([
      'POD CHECKED',
      'failed no',
      'released no',
      'replica no',
      'served yes',
      'single no',
      'waiting no',
    ]);
    expect(rows[1]![7]).toBe(
      `nothing is checking it now, as node ${idleNode} has no working agent; last known: status 503`,
    );
  });

  it('runs at the restricted level', async () => {
    await cluster.kubectl(['label', 'namespace', ns.name, 'pod-security.kubernetes.io/enforce=restricted']);
    const spec = { ...(await controllerPod(cluster)).spec, serviceAccountName: 'default', serviceAccount: 'default' };
    await expect(
      cluster.api.post(`${ns.path}/pods?dryRun=All`, { metadata: { name: 'copy' }, spec }),
    ).resolves.toBeDefined();
    await expect(ns.createPod('with-host-path')).rejects.toThrow('violates PodSecurity');
  });

  describe('is refused, whatever it asks', () => {
    let stolen: Api;
    beforeAll(async () => {
      stolen = new Api(cluster.node, await tokenOf('nsprobe', 'nsprobe-controller'));
    });
    const refusal = (words: string) => ({ status: 403, message: expect.stringContaining(words) as string });

    it.each([
      ['a False made True', 'failed', { ...PASSED, reason: 'Unverified' }, 'may set no condition True'],
      [
        'a new True',
        'served',
        { ...PASSED, type: 'nsprobe.io/new', reason: 'Unverified' },
        'may set no condition True',
      ],
      ['a mark taken off', 'single', PASSED, 'may set no condition True'],
      [
        'a pass made newer',
        'single',
        { type: READY, lastProbeTime: '2099-01-01T00:00:00Z' },
        'may set no condition True',
      ],
      ['a Released made False', 'released', { type: READY, status: 'False' }, 'that is Released'],
      ['Ready', 'failed', { type: 'Ready', status: 'True' }, 'starts with nsprobe.io/'],
    ])('%s', async (_, pod, change, words) => {
      await expect(setConditions(stolen, pod, change)).rejects.toMatchObject(refusal(words));
    });

    it('a label, and an Event as an agent', async () => {
      const relabel = stolen.patch(`${ns.podPath('served')}/status`, { metadata: { labels: { a: 'b' } } });
      await expect(relabel).rejects.toMatchObject(refusal('metadata'));
      const involvedObject = { apiVersion: 'v1', kind: 'Pod', namespace: ns.name, name: 'served' };
      const event = {
        metadata: { name: 'forged' },
        involvedObject,
        source: { component: 'nsprobe' },
        reportingComponent: 'nsprobe',
      };
      await expect(stolen.post(`${ns.path}/events`, event)).rejects.toMatchObject(refusal('only as the component'));
    });
  });
});
