// What a pod's status tells of kubelet ending its containers. An app that is being ended often fails its probes, and a
// stop of ours would then run its preStop hook again and cut its grace period short.
import type { V1Container, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';

/** Kubelet is about to end every container, is restarting them all in place, or has frozen them. */
const WHOLE_POD_CONDITIONS = new Set(['DisruptionTarget', 'AllContainersRestarting', 'Checkpointing']);

export function restartPolicyOf(container: V1Container, { spec }: V1Pod): string {
  return container.restartPolicy ?? spec?.restartPolicy ?? 'Always';
}

/** It has ended, and will not be restarted. */
export function hasFinished(container: V1Container, status: V1ContainerStatus | undefined, pod: V1Pod): boolean {
  const [ended, policy] = [status?.state?.terminated, restartPolicyOf(container, pod)];
  if (!ended || container.restartPolicyRules?.length) return false;
  return policy === 'Never' || (policy === 'OnFailure' && ended.exitCode === 0);
}

/** Only native sidecars are left, which kubelet now ends. `statuses` are by the container's name. */
export function isWorkOver(pod: V1Pod, statuses: ReadonlyMap<string, V1ContainerStatus>): boolean {
  const { containers = [], initContainers = [] } = pod.spec ?? {};
  const isOver = (container: V1Container): boolean => hasFinished(container, statuses.get(container.name), pod);
  const hasFailed = ({ name }: V1Container): boolean => statuses.get(name)?.state?.terminated?.exitCode !== 0;
  return (containers.length > 0 && containers.every(isOver)) || initContainers.filter(isOver).some(hasFailed);
}

/** Returns a function that tells whether kubelet is ending or has frozen a container, in a pod that may live on. */
export function kubeletInterrupts({ status }: V1Pod): (container: V1Container) => boolean {
  const holding = status?.conditions?.filter((condition) => condition.status === 'True') ?? [];
  if (holding.some(({ type }) => WHOLE_POD_CONDITIONS.has(type))) return () => true;
  // A resize that has failed stays in progress, with the reason Error. Before 1.33 there is a field for it.
  const isResizing =
    holding.some(({ type, reason }) => type === 'PodResizeInProgress' && reason !== 'Error') ||
    status?.resize === 'InProgress';
  return ({ resizePolicy = [] }) =>
    isResizing && resizePolicy.some((each) => each.restartPolicy === 'RestartContainer');
}
