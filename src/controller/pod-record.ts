// All that the controller keeps of a pod. It sees every pod of the cluster, so that must be little and quick to make.
import type { V1Pod } from '@kubernetes/client-node';
import type { StoredReason } from '../conditions/reasons.js';
import type { Condition, PodRef } from '../conditions/types.js';
import { saysUnchecked } from '../conditions/unchecked.js';
import { annotationsOf, conditionsOf, gatesOf, isReady, ownerOf, refOf } from '../pod/metadata.js';
import { LIMITS } from '../spec/limits.js';
import { printable } from '../util/printable.js';
import { PassReader } from './pass-reader.js';

/** A pod with more gates than it may have probes is never Ready. One more is enough to say why. */
const MAX_PROBES = LIMITS.probesPerPod + 1;
const NO_PROBES: readonly ProbeRecord[] = [];

/** One gate, or the condition of an annotation that has no gate. */
export interface ProbeRecord {
  readonly type: string;
  readonly isGate: boolean;
  /** Undefined for a gate that has no condition. */
  readonly status: Condition['status'] | undefined;
  readonly reason: StoredReason | undefined;
  /** The condition says that nothing is checking it. */
  readonly isMarked: boolean;
  /** Kept only for a False that is not marked. */
  readonly message: string | undefined;
  /** A new message must keep it. */
  readonly lastStop: string | undefined;
  /** A True of a startup probe, which needs no further check. */
  readonly isStartupPass: boolean;
  /** For a True: a container that it follows, and that has stopped or restarted since the pass. */
  readonly outlived: string | undefined;
}

export interface PodFacts extends PodRef {
  readonly resourceVersion: string;
  readonly node: string | undefined;
  /** Names the workload whose replica it is. Undefined if it has none, or if that is a DaemonSet. */
  readonly owner: string | undefined;
  readonly isReady: boolean;
  readonly probes: readonly ProbeRecord[];
}

export function factsOf(pod: V1Pod): PodFacts {
  const { namespace, name, uid } = refOf(pod);
  const [node, owner] = [pod.spec?.nodeName, ownerOf(pod)];
  return {
    namespace,
    name,
    uid,
    resourceVersion: pod.metadata?.resourceVersion ?? '',
    node,
    // A pod can claim any owner, and must not count towards one in another namespace.
    owner: owner && owner.kind !== 'DaemonSet' ? [namespace, owner.uid.slice(0, 36)].join('/') : undefined,
    isReady: isReady(pod),
    probes: node ? probesOf(pod) : NO_PROBES,
  };
}

/** Shadows are left out: they decide nothing, and a cluster can have two for every pod. */
function probesOf(pod: V1Pod): readonly ProbeRecord[] {
  const gates = new Set(gatesOf(pod));
  const conditions = new Map(conditionsOf(pod).map((condition) => [condition.type, condition]));
  const reported = annotationsOf(pod).flatMap(([key]) => (conditions.has(key) && !gates.has(key) ? [key] : []));
  const types = [...gates, ...reported].slice(0, MAX_PROBES);
  if (types.length === 0) return NO_PROBES;
  const passes = new PassReader(pod);
  return types.map((type) => {
    const condition = conditions.get(type);
    const isMarked = condition !== undefined && saysUnchecked(condition);
    return {
      type,
      isGate: gates.has(type),
      status: condition?.status,
      reason: condition?.reason,
      isMarked,
      message: condition?.status === 'False' && !isMarked ? copyOf(printable(condition.message)) : undefined,
      lastStop: condition?.lastStop && copyOf(condition.lastStop),
      isStartupPass: condition?.status === 'True' && passes.isOfStartup(condition),
      outlived: condition?.status === 'True' ? passes.outlivedBy(condition) : undefined,
    };
  });
}

/** A part of a string would keep the whole of it in memory. */
function copyOf(text: string): string {
  return Buffer.from(text).toString();
}
