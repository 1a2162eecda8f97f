import type { KubernetesObject } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { cluster, REPO } from '../cluster/index.js';

/** Leaves the node with no agent, but with the shipped account, role and admission policy. */
export async function installAccountOnly(): Promise<void> {
  const items = ['namespace.yaml', 'nsprobe.yaml']
    .flatMap((file) => [...parseAllDocuments(readFileSync(join(REPO, 'deploy', file), 'utf8'))])
    .map((document) => document.toJS() as KubernetesObject)
    .filter(({ kind }) => kind !== 'DaemonSet');
  await cluster.kubectl(['apply', '-f', '-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  await cluster.agent.stop();
}

/** A token of the agent's account, good while the object exists. Either kind names the node, as the policy demands. */
export async function tokenBoundTo(kind: 'Node' | 'Pod', name: string): Promise<string> {
  const { status } = await cluster.api.post<{ status: { token: string } }>(
    '/api/v1/namespaces/nsprobe/serviceaccounts/nsprobe/token',
    { spec: { boundObjectRef: { apiVersion: 'v1', kind, name } } },
  );
  return status.token;
}
