// What is kept of each running pod: where it is, and what kubelet and the shadows make of it.
import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { timeOf } from '../../conditions/types.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { annotationsOf, conditionsOf, isTrue, refOf, statusesByName } from '../../pod/metadata.js';
import type { Shadowed } from '../../spec/types.js';

export interface SeenShadow extends Shadowed {
  readonly passes: boolean;
  readonly message: string;
  /** Undefined where that cannot be told. */
  readonly passesForKubelet: boolean | undefined;
}

export interface LivePod {
  readonly uid: string;
  readonly node: string | undefined;
  readonly isReadyToKubelet: boolean;
  /** Of its nsprobe.io/ annotations. */
  readonly probeKeys: readonly string[];
  /** One of those probes is failing. */
  readonly failsOwnProbe: boolean;
  readonly shadows: readonly SeenShadow[];
}

/** By then, kubelet would have restarted a container that fails a liveness probe with any usual threshold. */
const SURVIVAL_MS = 600_000;

export function livePodOf(pod: V1Pod): LivePod {
  const statuses = statusesByName(pod);
  const [names, conditions] = [shadowNamesOf(pod), conditionsOf(pod)];
  const shadows = conditions.flatMap(({ type, reason, message }): SeenShadow[] => {
    const shadowed = names.get(type);
    if (!shadowed || shadowed.type === 'startup' || (reason !== 'ProbeSucceeded' && reason !== 'ProbeFailed'))
      return [];
    const passesForKubelet = kubeletsVerdict(shadowed, statuses.get(shadowed.container));
    return [{ ...shadowed, passes: reason === 'ProbeSucceeded', message, passesForKubelet }];
  });
  return {
    uid: refOf(pod).uid,
    node: pod.spec?.nodeName,
    isReadyToKubelet: isTrue(pod, 'ContainersReady'),
    probeKeys: annotationsOf(pod).map(([key]) => key),
    failsOwnProbe: conditions.some(({ type, status }) => status === 'False' && !names.has(type)),
    shadows,
  };
}

/** Kubelet publishes no liveness verdict, so that goes by the container's restarts. */
function kubeletsVerdict({ type }: Shadowed, status: V1ContainerStatus | undefined): boolean | undefined {
  if (type === 'readiness') return status?.ready;
  const runningMs = Date.now() - timeOf(status?.state?.running?.startedAt);
  return status?.restartCount === 0 || runningMs > SURVIVAL_MS ? true : undefined;
}
