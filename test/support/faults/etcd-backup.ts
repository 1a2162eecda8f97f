import type { V1PodList } from '@kubernetes/client-node';
import { cluster } from '../cluster/index.js';

const DATA = '/var/lib/etcd';
const BACKUP = '/var/lib/etcd-backup';

export async function currentRevision(): Promise<number> {
  return Number((await cluster.api.get<V1PodList>('/api/v1/namespaces/default/pods')).metadata!.resourceVersion);
}

/** Copies etcd's files while it is frozen, as a disk snapshot would. */
export async function backUpEtcd(): Promise<void> {
  const { node } = cluster;
  const pid = (await node.pid('etcd'))!;
  await node.kill(pid, 'SIGSTOP');
  await node.run(['cp', '-a', DATA, BACKUP]).finally(() => node.kill(pid, 'SIGCONT'));
}

/** Resolves once the API server serves the backup. Call `restartEtcdClients` afterwards. */
export async function restoreEtcd(): Promise<void> {
  const { node } = cluster;
  await node.stop('kube-apiserver');
  await node.stop('etcd', 'SIGKILL');
  await node.run(['rm', '-r', DATA]);
  await node.run(['mv', BACKUP, DATA]);
  await node.start('etcd');
  await node.start('kube-apiserver');
}

/** Kubernetes' own watches do not survive a restore. */
export async function restartEtcdClients(): Promise<void> {
  const services = ['kube-controller-manager', 'kube-scheduler', 'kubelet'] as const;
  await Promise.all(services.map((service) => cluster.node.restart(service)));
}
