// The pods that a gate holds back, and the writes that release them.
import type { V1Pod } from '@kubernetes/client-node';
import { type Condition, type PodRef, timestamp } from '../../conditions/types.js';
import type { ApiClient } from '../../kube/client.js';
import { patchConditions } from '../../kube/conditions.js';
import { conditionsOf, gatesOf, isMirror, isTrue } from '../../pod/metadata.js';
import { PREFIX } from '../../spec/types.js';
import { Semaphore } from '../../util/semaphore.js';
import { apiFailure } from '../shared/cluster-pods.js';
import { CliError, EXIT } from '../shared/exit.js';
import type { Column } from '../shared/print.js';

const PARALLEL_WRITES = 8;

export interface HeldPod extends PodRef {
  readonly node: string | null;
  /** The gates that are not True. */
  readonly gates: readonly string[];
  /** What those gates hold about a container's last stop, if any does. A release keeps it. */
  readonly lastStops?: Readonly<Record<string, string>>;
  result: 'released' | 'would release' | 'refused' | 'gone' | 'failed' | 'not tried';
  error?: string;
}

export const COLUMNS: Column<HeldPod>[] = [
  ['NAMESPACE', (pod) => pod.namespace],
  ['POD', (pod) => pod.name],
  ['NODE', (pod) => pod.node],
  ['GATES', (pod) => pod.gates.map((gate) => gate.slice(PREFIX.length)).join(',')],
  ['RESULT', (pod) => (pod.error === undefined ? pod.result : `${pod.result}: ${pod.error}`)],
];

export function held(pod: V1Pod): HeldPod[] {
  const { namespace = '', name = '', uid = '', deletionTimestamp } = pod.metadata ?? {};
  // Kubelet would not make these Ready, whatever their gates say.
  if (deletionTimestamp || isMirror(pod)) return [];
  const gates = gatesOf(pod).filter((gate) => !isTrue(pod, gate));
  const stops = conditionsOf(pod).flatMap(({ type, lastStop }) => (lastStop ? [[type, lastStop] as const] : []));
  const kept = stops.length > 0 && { lastStops: Object.fromEntries(stops) };
  return gates.length > 0
    ? [{ namespace, name, uid, node: pod.spec?.nodeName ?? null, gates, ...kept, result: 'not tried' }]
    : [];
}

/** Records each pod's result, and returns the last failure. One pod's refusal holds up no other. */
export async function writeAll(client: ApiClient, pods: readonly HeldPod[]): Promise<CliError | undefined> {
  let failure: CliError | undefined;
  let failuresInARow = 0;
  const write = async (pod: HeldPod): Promise<void> => {
    // With the API server down, each further pod could take a whole timeout.
    if (failuresInARow >= PARALLEL_WRITES) return;
    try {
      const conditions = pod.gates.map((gate) => released(gate, pod.lastStops?.[gate]));
      pod.result = (await patchConditions(client, pod, conditions)) ? 'released' : 'gone';
      failuresInARow = 0;
    } catch (error) {
      const cause = apiFailure(error, client);
      pod.result = 'failed';
      pod.error = cause.message;
      failure = new CliError(cause.exitCode, `some pods were not released; run this again: ${cause.message}`);
      if (cause.exitCode === EXIT.unreachable) failuresInARow++;
    }
  };
  const writers = new Semaphore(PARALLEL_WRITES);
  await Promise.all(pods.map((pod) => writers.run(() => write(pod))));
  return failure;
}

function released(type: string, lastStop: string | undefined): Condition {
  const now = timestamp(Date.now());
  const message = "set by nsprobe release, without a probe; an agent's next verdict replaces it";
  return { type, status: 'True', reason: 'Released', message, lastStop, lastProbeTime: now, lastTransitionTime: now };
}
