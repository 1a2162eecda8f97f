import type { V1DaemonSet } from '@kubernetes/client-node';
import { beforeAll, describe, expect, it } from 'vitest';
import type { ProbeState } from '../../../src/cli/status/states.js';
import { cluster, condition, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { useIdleNode } from '../../support/deploy/idle-node.js';
import { NSPROBE, nsprobe } from '../../support/deploy/nsprobe.js';

const READY = 'nsprobe.io/ready';
const probe = (port: number) => ({ httpGet: { host: 'localhost', port }, periodSeconds: 0.2, failureThreshold: 1 });
const cells = (table: string) =>
  table
    .trimEnd()
    .split('\n')
    .map((line) => line.split(/ {3,}/));

describeCluster('the commands that go through pods', () => {
  const ns = useNamespace('status-release');
  const idleNode = useIdleNode('agentless-node');
  const inNamespace = (...args: string[]) => nsprobe(...args, '-n', ns.name);
  const setConditions = (pod: string, ...conditions: object[]) =>
    cluster.api.patch(`${ns.podPath(pod)}/status`, { status: { conditions } });
  const stranded = (name: string, group: string, gates = ['ready']) =>
    ns.createPod(name, { gates, labels: { group }, spec: { nodeName: idleNode } });

  /** The kubeconfig of someone who may do only this, and only in the test's namespace. */
  async function tenant(name: string, rules: object[]) {
    const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${ns.name}`;
    const subjects = [{ kind: 'ServiceAccount', name }];
    await cluster.api.post(`${ns.path}/serviceaccounts`, { metadata: { name } });
    await cluster.api.post(`${rbac}/roles`, { metadata: { name }, rules });
    await cluster.api.post(`${rbac}/rolebindings`, { metadata: { name }, subjects, roleRef: { kind: 'Role', name } });
    return cluster.writeKubeconfig((await cluster.kubectl(['create', 'token', name, '-n', ns.name])).trim());
  }

  beforeAll(async () => {
    await ns.createPod('healthy', { probes: { ready: probe(8080) }, labels: { group: 'live', app: 'good' } });
    const probes = { ready: probe(8081), trial: probe(8080), empty: '' };
    await ns.createPod('broken', { probes, gates: ['ready'], labels: { group: 'live' } });
    await cluster.agent.deploy();
    await ns.waitForReady('healthy');
    await ns.waitForReason('broken', 'ProbeFailed');
    await ns.waitForReason('broken', 'ProbeSucceeded', 'nsprobe.io/trial');
  });

  describe('nsprobe status', () => {
    it('shows state, age and message, and exits 1 while a probe is not True', async () => {
      const { code, stdout } = await inNamespace('status', '--node', cluster.node.name);
      const age = expect.stringMatching(/^\d+[sm]$/) as string;
      expect(cells(stdout)).toEqual([
        ['POD', 'PROBE', 'GATE', 'STATUS', 'REASON', 'AGE', 'CHECKED', 'MESSAGE'],
        ['broken', 'ready', 'yes', 'False', 'ProbeFailed', age, 'yes', expect.stringContaining('8081')],
        ['broken', 'trial', 'no', 'True', 'ProbeSucceeded', age, 'yes', expect.any(String)],
        ['healthy', 'ready', 'yes', 'True', 'ProbeSucceeded', age, 'yes', expect.any(String)],
      ]);
      expect(code).toBe(1);
    });

    it('looks across namespaces, and exits 0 when all are True', async () => {
      const { code, stdout } = await nsprobe('status', '-A', '-l', 'app=good,group=live');
      expect(cells(stdout).map((row) => row.slice(0, 2))).toEqual([
        ['NAMESPACE', 'POD'],
        [ns.name, 'healthy'],
      ]);
      expect(code).toBe(0);
    });

    it("keeps a pod's text harmless, in a table and in JSON", async () => {
      const message = 'a\u001b[2J\nb\u009b\u202e';
      await stranded('hostile', 'hostile', ['ready', 'unanswered']);
      await setConditions('hostile', { type: READY, status: 'False', reason: '\r', message });
      const [table, json] = await Promise.all(
        ['text', 'json'].map((format) => inNamespace('status', '-l', 'group=hostile', '-o', format)),
      );
      expect(cells(table!.stdout).slice(1)).toEqual([
        ['hostile', 'ready', 'yes', 'False', '?', '-', 'no', `no ready agent on ${idleNode}; a?[2J?b??`],
        [
          'hostile',
          'unanswered',
          'yes',
          'Unknown',
          '-',
          '-',
          'no',
          `no ready agent on ${idleNode}; no verdict yet from an agent on ${idleNode}`,
        ],
      ]);
      expect(json!.stdout).toMatch(/^[ -~\n]+$/);
      expect((JSON.parse(json!.stdout) as { probes: ProbeState[] }).probes[0]).toMatchObject({ probe: READY, message });
    });

    it('names a node that has no ready agent and exits 1, or says that it may not look', async () => {
      await stranded('stale', 'stale');
      await setConditions('stale', { type: READY, status: 'True', reason: 'ProbeSucceeded' });
      const status = async (...args: string[]) => {
        const { stdout, ...rest } = await inNamespace('status', '-l', 'group=stale', '-o', 'json', ...args);
        return { ...rest, ...(JSON.parse(stdout) as object) };
      };
      expect(await status()).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`no ready agent on ${idleNode}`) as string,
        nodesWithoutAgent: [idleNode],
        probes: [{ status: 'True', agentReady: false, checked: false }],
      });

      const kubeconfig = await tenant('viewer', [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }]);
      expect(await waitFor('the role to apply', () => status('--kubeconfig', kubeconfig))).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('CHECKED goes by the conditions alone') as string,
        nodesWithoutAgent: null,
      });

      const { code, stderr } = await inNamespace('probe', 'healthy', '--kubeconfig', kubeconfig);
      expect(code).toBe(4);
      expect(stderr).toMatch(/kubectl -n nsprobe exec .* nsprobe probe -n status-release healthy\n.* has no gate/);
    });

    it("takes no tenant's pod for a node's agent, not even a copy of one", async () => {
      const { labels, ownerReferences } = (await cluster.agent.pod()).metadata!;
      const owner = await cluster.api.post<V1DaemonSet>(`/apis/apps/v1/namespaces/${ns.name}/daemonsets`, {
        metadata: { name: 'nsprobe' },
        spec: {
          selector: { matchLabels: { app: 'copy' } },
          template: ns.manifest('copy', { labels: { app: 'copy' }, spec: { nodeSelector: { none: 'none' } } }),
        },
      });
      await ns.createPod('labelled', { labels, spec: { nodeName: idleNode } });
      await ns.createPod('copy', {
        labels,
        // Its owner's controller is kept from taking it back by the deletion, which no kubelet finishes.
        metadata: { finalizers: ['example.com/hold'] },
        spec: { nodeName: idleNode, hostPID: true },
      });
      await cluster.api.delete(ns.podPath('copy'));
      await cluster.api.patch(ns.podPath('copy'), {
        metadata: { ownerReferences: [{ ...ownerReferences![0], uid: owner.metadata!.uid }] },
      });
      for (const pod of ['labelled', 'copy']) await setConditions(pod, { type: 'Ready', status: 'True' });
      await stranded('unserved', 'unserved');

      const { stdout } = await inNamespace('status', '-l', 'group=unserved', '-o', 'json');
      expect(JSON.parse(stdout)).toMatchObject({ nodesWithoutAgent: [idleNode] });
      expect((await inNamespace('release', '-l', 'group=unserved')).code).toBe(0);
    });

    it('exits 1 for a True that nothing is checking', async () => {
      await ns.createPod('unverified', {
        gates: ['ready'],
        labels: { group: 'unverified' },
        spec: { schedulerName: 'none' },
      });
      await setConditions('unverified', { type: READY, status: 'True', reason: 'Unverified' });
      expect((await inNamespace('status', '-l', 'group=unverified')).code).toBe(1);
      await ns.deletePod('unverified');
    });

    it('follows changes with --watch', async () => {
      await stranded('watched', 'watched');
      const watch = await cluster.node.spawn([
        process.execPath,
        NSPROBE,
        'status',
        '-n',
        ns.name,
        '-l',
        'group=watched',
        '-w',
      ]);
      const statuses = () => cells(watch.output()).map((row) => row[3]);
      await waitFor('the first row', () => statuses().includes('Unknown'));
      await setConditions('watched', { type: READY, status: 'True' });
      await waitFor('the change', () => statuses().includes('True'));
      await ns.deletePod('watched', 0);
      await waitFor('the deletion', () => statuses().includes('Gone'));
      await watch.stop();
      expect(statuses()).toEqual(['STATUS', 'Unknown', 'True', 'Gone']);
    });

    it.each([
      [2, 'no context "other"', () => ['--context', 'other']],
      [2, 'not a node name', () => ['--node', '']],
      [2, 'a whole number', () => ['--chunk-size', '0']],
      [2, 'answered 400', () => ['-l', '=']],
      [3, 'cannot reach', () => ['--kubeconfig', cluster.writeKubeconfig('any', 'https://127.0.0.1:1')]],
      [4, 'answered 401', () => ['--kubeconfig', cluster.writeKubeconfig('wrong')]],
    ])('exits %i with "%s"', async (code, message, args) => {
      const stderr = expect.stringContaining(message) as string;
      expect(await nsprobe('status', ...args())).toEqual({ code, stdout: '', stderr });
    });
  });

  describe('nsprobe release', () => {
    async function release(group: string, ...args: string[]) {
      const { stdout, ...rest } = await inNamespace('release', '-l', `group in (${group})`, '-o', 'json', ...args);
      const { pods } = JSON.parse(stdout) as { pods: { name: string; result: string }[] };
      return { ...rest, results: Object.fromEntries(pods.map(({ name, result }) => [name, result])) };
    }
    const reasonOf = async (pod: string, type = READY) => condition(await ns.pod(pod), type)?.reason;

    it('releases where no agent runs and refuses elsewhere, after a dry run that changes nothing', async () => {
      const readinessGates = [READY, 'nsprobe.io/fine', 'example.com/lb'].map((conditionType) => ({ conditionType }));
      const labels = { group: 'mixed' };
      await ns.createPod('waiting', { labels, spec: { nodeName: idleNode, readinessGates } });
      await setConditions('waiting', { type: 'nsprobe.io/fine', status: 'True', reason: 'ProbeSucceeded' });
      await ns.createPod('unscheduled', { labels, gates: ['ready'], spec: { schedulerName: 'nobody' } });
      await stranded('terminating', 'mixed');
      await cluster.api.delete(ns.podPath('terminating'));
      const refused = { broken: 'refused', unscheduled: 'refused' };

      const dryRun = await release('live,mixed', '--dry-run');
      expect([dryRun.code, dryRun.results]).toEqual([4, { ...refused, waiting: 'would release' }]);
      expect(await reasonOf('waiting')).toBeUndefined();

      const { code, results, stderr } = await release('live,mixed');
      expect([code, results]).toEqual([4, { ...refused, waiting: 'released' }]);
      expect(stderr).toContain(`a live agent is probing on ${cluster.node.name}`);
      expect((await ns.pod('waiting')).status!.conditions!.map(({ type, reason }) => [type, reason]).sort()).toEqual([
        ['nsprobe.io/fine', 'ProbeSucceeded'],
        [READY, 'Released'],
      ]);
      expect([await reasonOf('broken'), await reasonOf('unscheduled')]).toEqual(['ProbeFailed', undefined]);
    });

    it("yields to the agent's next verdict when forced", async () => {
      expect(await release('live', '--force', '--node', cluster.node.name)).toEqual({
        code: 0,
        stderr: expect.stringMatching(/^Using context ".+", on the server https:\S+\n$/) as string,
        results: { broken: 'released' },
      });
      await ns.waitForReason('broken', 'ProbeFailed');
    });

    it('takes no right to look for agents as a refusal, and goes on past a pod that it may not patch', async () => {
      await Promise.all([stranded('allowed', 'tenant'), stranded('denied', 'tenant')]);
      const kubeconfig = await tenant('tenant', [
        { apiGroups: [''], resources: ['pods'], verbs: ['list'] },
        { apiGroups: [''], resources: ['pods/status'], verbs: ['patch'], resourceNames: ['allowed'] },
      ]);
      await waitFor('the role to apply', () =>
        cluster.kubectl(['--kubeconfig', kubeconfig, 'get', 'pods', '-n', ns.name]),
      );

      const unforced = await inNamespace('release', '-l', 'group=tenant', '--kubeconfig', kubeconfig);
      expect(unforced).toMatchObject({ code: 4, stderr: expect.stringContaining('cannot look for live') as string });
      expect(await reasonOf('allowed')).toBeUndefined();

      const { code, results } = await release('tenant', '--force', '--kubeconfig', kubeconfig);
      expect([code, results]).toEqual([4, { allowed: 'released', denied: 'failed' }]);
    });

    it('with --watch, lets a rollout finish while no agent runs, and leaves the node alone once it is back', async () => {
      const labels = { group: 'rollout' };
      const { metadata, spec } = ns.manifest('rollout', {
        probes: { ready: { ...probe(8080), initialDelaySeconds: 3600 } },
        labels,
      });
      const watch = await cluster.node.spawn([process.execPath, NSPROBE, 'release', '-n', ns.name, '--watch']);
      await waitFor('its first pass', () => watch.output().includes('released'));
      await cluster.agent.stop();
      const template = { metadata: { ...metadata, name: undefined }, spec };
      const deployment = {
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'rollout' },
        spec: { replicas: 2, selector: { matchLabels: labels }, template },
      };
      await cluster.kubectl(['-n', ns.name, 'apply', '-f', '-'], JSON.stringify(deployment));
      await cluster.kubectl(['-n', ns.name, 'rollout', 'status', 'deployment/rollout', '--timeout=120s']);
      // It failed under an agent, after the watch began.
      expect(await reasonOf('broken')).toBe('ProbeFailed');

      await cluster.agent.deploy();
      await ns.createPod('later', { probes: { ready: { ...probe(8080), initialDelaySeconds: 3600 } } });
      await stranded('marker', 'marker');
      await ns.waitForRunning('later');
      await ns.waitForReason('marker', 'Released');
      await watch.stop();
      expect(watch.output()).not.toContain('later');
      await cluster.kubectl(['-n', ns.name, 'delete', 'deployment/rollout']);
    });

    it('reaches pods beyond the first page', async () => {
      await Promise.all([stranded('page-a', 'many'), stranded('page-b', 'many', []), stranded('page-c', 'many')]);
      const { results } = await release('many', '--chunk-size', '1');
      expect(results).toEqual({ 'page-a': 'released', 'page-c': 'released' });
    });
  });
});
