// A pod's status does not show that kubelet is evicting it, or replacing a container for a new image or for a probe of
// its own. But whatever the cause, kubelet raises a Killing Event just before it runs the container's preStop hook.
import type { CoreV1Event } from '@kubernetes/client-node';
import { type KubeletsReport, type KubeletStop, type PodRef, timeOf } from '../conditions/types.js';
import type { Clock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { JsonListReader } from '../util/json-stream.js';
import type { StreamClient } from './api.js';
import { containerNamedIn, failedProbeIn, unhealthyIn } from './kubelet-events.js';

/** A stop waits no longer for this, so liveness works while the API server is down. */
const TIMEOUT_MS = 3000;
/** Kubelet counts repeats in one Event. A tenant can forge any number, of any size. */
const MAX_EVENTS = 200;
const MAX_BYTES = 1024 * 1024;

export interface EventQuery {
  readonly pod: PodRef;
  readonly container: string;
  /** An earlier stop does not count. It is on the wall clock. */
  readonly since: number;
  /** A stop waits for the answer, and a tenant's other Events must not crowd kubelet's Killing out of it. */
  readonly onlyStops?: boolean;
}

/** Rejects if the Events cannot be read. */
export async function readKubeletsReport(
  { client, clock }: { client: StreamClient; clock: Clock },
  { pod, container, since, onlyStops }: EventQuery,
): Promise<KubeletsReport> {
  let stop: KubeletStop | undefined;
  const failures = new Map<string, { at: number; gotAnswer: boolean }>();
  const reader = new JsonListReader({
    maxBytes: MAX_BYTES,
    onValue: (value) => {
      const event = value as CoreV1Event;
      if (containerNamedIn(event) !== container) return;
      const [at, message] = [timeOf(event.lastTimestamp), event.message ?? ''];
      if (event.reason === 'Killing' && at >= (stop?.at ?? since)) stop = { at, forProbe: failedProbeIn(message) };
      const failure = unhealthyIn(message);
      if (failure && at >= (failures.get(failure.type)?.at ?? 0))
        failures.set(failure.type, { at, gotAnswer: failure.gotAnswer });
    },
    onTooLarge: () => undefined,
  });
  let bytes = 0;
  const receive = (chunk: Buffer): void => {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw new Error('they are over 1 MiB');
    reader.write(chunk);
  };
  const fieldSelector = `involvedObject.uid=${pod.uid},${onlyStops ? 'reason=Killing,' : ''}source=kubelet`;
  const query = new URLSearchParams({ fieldSelector, limit: String(MAX_EVENTS) });
  const timeout = new AbortController();
  const timer = clock.after(TIMEOUT_MS, () => timeout.abort());
  try {
    await client.stream(`/api/v1/namespaces/${pod.namespace}/events?${query.toString()}`, receive, timeout.signal);
    return { stop, answered: [...failures].flatMap(([type, { gotAnswer }]) => (gotAnswer ? [type] : [])) };
  } catch (cause) {
    const why = timeout.signal.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : messageOf(cause);
    throw new Error(`cannot read kubelet's Events, to see whether it is stopping the container itself: ${why}`, {
      cause,
    });
  } finally {
    timer.cancel();
  }
}
