import type { V1Pod, V1SelfSubjectAccessReview } from '@kubernetes/client-node';
import { ApiClient, ApiError } from '../../kube/client.js';
import type { ClusterOptions } from '../../kube/config/types.js';
import { messageOf } from '../../util/errors.js';
import { quote } from '../../util/printable.js';
import { apiFailure } from '../shared/cluster-pods.js';
import { podsOnNode } from '../shared/node-pods.js';
import { examine, type Finding, skipped } from './finding.js';

const REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const TO_READ = ['list pods', 'watch pods'];
const TO_READ_AS_NODE = [
  'impersonate:associated-node nodes.authentication.k8s.io',
  ...TO_READ.map((need) => `impersonate-on:associated-node:${need}`),
];
const TO_WRITE = ['patch pods/status', 'create events'];
/** To see whether kubelet is stopping a container itself. */
const NEEDED_FOR_LIVENESS = 'list events';

const FIX = {
  api: "Check the kubeconfig or the pod's token, and that no network policy or firewall is in the way.",
  permissions: "Apply the chart's ClusterRole and ClusterRoleBinding again.",
  node: 'Set --node-name or NODE_NAME to the name that kubectl get nodes shows for this machine.',
  asNode: "Check that the API server has ConstrainedImpersonation on, or turn the chart's nodeScopedReads off.",
};

export interface ApiFindings {
  readonly findings: Finding[];
  /** The node's pods, if they could be listed. */
  readonly pods?: readonly V1Pod[];
}

export async function examineApi(options: ClusterOptions, hasLiveness: boolean): Promise<ApiFindings> {
  const toRead = options.nodeScopedReads ? TO_READ_AS_NODE : TO_READ;
  const needed = [...toRead, ...TO_WRITE, ...(hasLiveness ? [NEEDED_FOR_LIVENESS] : [])];
  let client: ApiClient;
  try {
    client = await ApiClient.connect(options);
  } catch (error) {
    return withoutApi({ name: 'API server', status: 'failed', message: messageOf(error) });
  }
  try {
    let denied: readonly string[] = [];
    const api = await examine('API server', FIX.api, async () => {
      denied = await deniedTo(client, needed);
      return `${client.server} answers`;
    });
    if (api.status !== 'ok') return withoutApi(api);
    const permissions: Finding =
      denied.length === 0
        ? { name: 'permissions', status: 'ok', message: `may ${needed.join(', ')}` }
        : { name: 'permissions', status: 'failed', message: `may not ${denied.join(', ')}. ${FIX.permissions}` };
    const mayList = !denied.some((need) => toRead.includes(need) && !need.endsWith('watch pods'));
    if (!mayList) return { findings: [api, permissions, skipped('node name', 'needs list pods')] };
    const { findings, pods } = await examineNode(client, options.nodeName);
    return { findings: [api, permissions, ...findings], pods };
  } finally {
    await client.close();
  }
}

function withoutApi(api: Finding): ApiFindings {
  return { findings: [api, ...['permissions', 'node name'].map((name) => skipped(name, 'needs the API server'))] };
}

async function deniedTo(client: ApiClient, needed: readonly string[]): Promise<string[]> {
  const denied: string[] = [];
  for (const need of needed) {
    const [verb, kind = '', subresource] = need.split(/[ /]/);
    const [resource, ...group] = kind.split('.');
    const spec = { resourceAttributes: { verb, group: group.join('.'), resource, subresource } };
    const { status } = await client
      .request<V1SelfSubjectAccessReview>('POST', REVIEWS, { spec })
      .catch((error: unknown) => {
        throw apiFailure(error, client);
      });
    if (!status?.allowed) denied.push(need);
  }
  return denied;
}

async function examineNode(client: ApiClient, name: string | undefined): Promise<ApiFindings> {
  let pods: V1Pod[] | undefined;
  const finding = await examine('node name', client.onlyNode ? FIX.asNode : FIX.node, async () => {
    if (!name) throw new Error('none was given');
    const found = await podsOnNode(client, name);
    if (found.length === 0) await requireNode(client, name);
    pods = found;
    return `${name} has ${found.length} ${found.length === 1 ? 'pod' : 'pods'}`;
  });
  return { findings: [finding], pods };
}

/** The agent's account may not read nodes, but then its own pod should have been in the list. */
async function requireNode(client: ApiClient, name: string): Promise<void> {
  await client.request('GET', `/api/v1/nodes/${name}`).catch((error: unknown) => {
    const status = error instanceof ApiError ? error.status : undefined;
    if (status === 404) throw new Error(`there is no node ${quote(name)}`);
    throw status === 403 ? new Error(`no pod is on a node named ${quote(name)}`) : error;
  });
}
