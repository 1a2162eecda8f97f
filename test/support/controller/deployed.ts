// The controller's Deployment on a test cluster, seen from outside.
import type { V1Pod } from '@kubernetes/client-node';
import { type AuditedRequest, auditedRequests } from '../cluster/audit.js';
import type { Cluster } from '../cluster/cluster.js';
import { Metrics } from '../cluster/metrics.js';

const USERNAME = 'system:serviceaccount:nsprobe:nsprobe-controller';
const PODS = '/api/v1/namespaces/nsprobe/pods?labelSelector=app.kubernetes.io/name=nsprobe-controller';

export async function controllerPod({ api }: Cluster): Promise<V1Pod> {
  const pod = (await api.list<V1Pod>(PODS)).find(({ metadata }) => !metadata!.deletionTimestamp);
  if (!pod) throw new Error('the controller has no pod');
  return pod;
}

export async function controllerMetrics(cluster: Cluster): Promise<Metrics> {
  const { status } = await controllerPod(cluster);
  return new Metrics((await cluster.node.http(`http://${status!.podIP!}:9797/metrics`)).body);
}

/** Its patches and Events since a time from Date.now(), refused ones too, by the audit log. */
export function controllerWrites({ node }: Cluster, since = 0): AuditedRequest[] {
  return auditedRequests(node.state, USERNAME).filter(({ verb, time }) => time >= since && !/list|watch/.test(verb));
}
