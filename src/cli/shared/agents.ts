import type { V1ClusterRoleBinding, V1Pod } from '@kubernetes/client-node';
import { type ApiClient, ApiError } from '../../kube/client.js';
import { AGENT_LABEL, isAgentPod } from '../../pod/agent-pod.js';
import { apiFailure, isTrue, listPods, type Scope } from './cluster-pods.js';
import { followPods } from './follow.js';

const BINDING = '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/nsprobe';

export async function nodesWithReadyAgent(client: ApiClient, scope: Scope): Promise<Set<string>> {
  const servedBy = await agentReader(client);
  const nodes: string[] = [];
  for await (const pod of listPods(client, agentsFor(scope))) nodes.push(...servedBy(pod));
  return new Set(nodes);
}

/** Returns a function that gives those nodes as they are at that moment. */
export async function followAgents(client: ApiClient, scope: Scope, signal: AbortSignal): Promise<() => Set<string>> {
  const agents = await followPods(client, agentsFor(scope), await agentReader(client), signal);
  return () => new Set([...agents.values()].flat());
}

/** Every namespace, because the chart can be installed in any. */
function agentsFor({ node, chunkSize }: Scope): Scope {
  return { allNamespaces: true, selector: `${AGENT_LABEL.key}=${AGENT_LABEL.value}`, node, chunkSize };
}

/** Returns a function that gives the node that a pod serves, if it is a ready agent. */
async function agentReader(client: ApiClient): Promise<(pod: V1Pod) => string[]> {
  const namespaces = await namespacesOfAgents(client);
  return (pod) => {
    const isReal = isAgentPod(pod) && (namespaces?.includes(pod.metadata?.namespace ?? '') ?? true);
    return isReal && pod.spec?.nodeName && isTrue(pod, 'Ready') ? [pod.spec.nodeName] : [];
  };
}

/** From the binding that gives agents their rights, which no tenant can edit. Undefined if that cannot be seen. */
async function namespacesOfAgents(client: ApiClient): Promise<string[] | undefined> {
  try {
    const { subjects = [] } = await client.request<V1ClusterRoleBinding>('GET', BINDING);
    return subjects.flatMap(({ namespace }) => namespace ?? []);
  } catch (error) {
    if (error instanceof ApiError && (error.status === 403 || error.status === 404)) return undefined;
    throw apiFailure(error, client);
  }
}
