import { cluster } from '../cluster/index.js';

/** Leaves the node with no agent, but with its image, and the account, role and admission policy of one with liveness. */
export async function installAccountOnly(): Promise<void> {
  const items = (await cluster.agent.manifests(true)).filter(({ kind }) => kind !== 'DaemonSet');
  await cluster.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await Promise.all([cluster.agent.stop(), cluster.agent.loadImage()]);
}

/** A token of the agent's account, good while the object exists. Either kind names the node, as the policy demands. */
export async function tokenBoundTo(kind: 'Node' | 'Pod', name: string): Promise<string> {
  const { status } = await cluster.api.post<{ status: { token: string } }>(
    '/api/v1/namespaces/nsprobe/serviceaccounts/nsprobe/token',
    { spec: { boundObjectRef: { apiVersion: 'v1', kind, name } } },
  );
  return status.token;
}
