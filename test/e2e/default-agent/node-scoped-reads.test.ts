// This API server lacks constrained impersonation. Plain impersonation stands in for it, with the chart's own role.
import type { V1ClusterRole } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { Api, cluster, describeCluster, tool, useNamespace, waitFor } from '../../support/cluster/index.js';
import { renderChart } from '../../support/deploy/chart.js';

const ROLE = '/apis/rbac.authorization.k8s.io/v1/clusterroles/nsprobe';

const inAgent = async (...args: string[]) =>
  cluster.node.run([await tool('kubectl'), '-n', 'nsprobe', 'exec', 'daemonset/nsprobe', '--', 'nsprobe', ...args], {
    allowFailure: true,
  });

describeCluster('nodeScopedReads', () => {
  const ns = useNamespace('node-scoped');
  const nodeUser = () => `system:node:${cluster.node.name}`;
  let rulesBefore: V1ClusterRole['rules'];
  let since: number;

  async function setRules(rules: V1ClusterRole['rules']) {
    await cluster.api.patch(ROLE, { rules }, 'merge');
  }

  beforeAll(async () => {
    await cluster.agent.apply({ env: { NSPROBE_NODE_SCOPED_READS: 'true' } });
    since = Date.now();
    rulesBefore = (await cluster.api.get<V1ClusterRole>(ROLE)).rules;
    const pick = await renderChart({ nodeScopedReads: true }, ['--kube-version=1.36.0']);
    const standIn = { apiGroups: [''], resources: ['users'], resourceNames: [nodeUser()], verbs: ['impersonate'] };
    await setRules([...(pick('ClusterRole') as V1ClusterRole).rules!, standIn]);
    // Only constrained impersonation adds the group that the node authorizer goes by.
    await cluster.kubectl(['create', 'clusterrole', ns.name, '--verb=list,watch', '--resource=pods']);
    await cluster.kubectl([
      'create',
      'clusterrolebinding',
      ns.name,
      `--clusterrole=${ns.name}`,
      `--user=${nodeUser()}`,
    ]);
    await cluster.agent.waitForReady();
    await ns.createPod('web', { probes: { ready: 'httpGet: {host: localhost, port: 8080}\ntimeoutSeconds: 30' } });
  });

  afterAll(async () => {
    await setRules(rulesBefore);
    await cluster.kubectl(['delete', 'clusterrole,clusterrolebinding', ns.name, '--ignore-not-found']);
  });

  it('does the main job with an account that may list no pod', async () => {
    await ns.waitForReady('web');
    const account = new Api(cluster.node, await cluster.agent.token());
    await expect(account.list(`${ns.path}/pods`)).rejects.toMatchObject({ status: 403 });
  });

  it("runs doctor and probe in the agent's container", async () => {
    await ns.waitForReady('web');
    const doctor = await inAgent('doctor');
    expect(doctor.code, doctor.stdout).toBe(0);
    expect(doctor.stdout).toContain('may impersonate:associated-node');
    expect(await inAgent('probe', '-n', ns.name, 'web')).toMatchObject({ code: 0 });
    expect((await inAgent('probe', '-n', ns.name, 'absent')).stderr).toContain(`absent on node ${cluster.node.name}`);
  });

  it('has sent only lists that the node authorizer allows a node', async () => {
    const asNode = async (uri: string) => {
      const get = ['get', '--raw', uri, `--as=${nodeUser()}`, '--as-group=system:nodes'];
      return (await cluster.node.run([await tool('kubectl'), ...get], { allowFailure: true })).code;
    };
    await cluster.kubectl(['delete', 'clusterrolebinding', ns.name]);
    await waitFor('a list of all pods to be refused', async () => (await asNode('/api/v1/pods')) !== 0);
    const lists = cluster.agent.requests(since).filter(({ verb, resource }) => verb === 'list' && resource === 'pods');
    const uris = [...new Set(lists.map(({ uri }) => uri))];
    expect(uris).toContainEqual(expect.stringContaining('metadata.name%3Dabsent'));
    for (const uri of uris) expect(await asNode(uri), uri).toBe(0);
  });
});
