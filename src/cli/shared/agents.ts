import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { isTrue, listPods, type Scope } from './cluster-pods.js';
import { followPods } from './follow.js';

/** Every namespace, because the chart can be installed in any. */
function agentsFor({ node, chunkSize }: Scope): Scope {
  return { allNamespaces: true, selector: 'app.kubernetes.io/name=nsprobe', node, chunkSize };
}

function servedBy(agent: V1Pod): string[] {
  return agent.spec?.nodeName && isTrue(agent, 'Ready') ? [agent.spec.nodeName] : [];
}

export async function nodesWithReadyAgent(client: ApiClient, scope: Scope): Promise<Set<string>> {
  const nodes: string[] = [];
  for await (const agent of listPods(client, agentsFor(scope))) nodes.push(...servedBy(agent));
  return new Set(nodes);
}

/** Returns a function that gives those nodes as they are at that moment. */
export async function followAgents(client: ApiClient, scope: Scope, signal: AbortSignal): Promise<() => Set<string>> {
  const agents = await followPods(client, agentsFor(scope), servedBy, signal);
  return () => new Set([...agents.values()].flat());
}
