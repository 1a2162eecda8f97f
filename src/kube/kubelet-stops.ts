// A pod's status does not show that kubelet is evicting it, or replacing a container for a new image or for a probe of
// its own. But whatever the cause, kubelet raises a Killing Event just before it runs the container's preStop hook.
import type { CoreV1Event } from '@kubernetes/client-node';
import type { KubeletStop, PodRef } from '../conditions/types.js';
import type { Clock } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { JsonListReader } from '../util/json-stream.js';
import type { StreamClient } from './api.js';

/** A stop waits no longer for this, so liveness works while the API server is down. */
const TIMEOUT_MS = 3000;
/** Kubelet counts repeats in one Event. A tenant can forge any number, of any size. */
const MAX_EVENTS = 200;
const MAX_BYTES = 1024 * 1024;

export function containerNamedIn({ involvedObject }: CoreV1Event): string | undefined {
  return /\{([a-z0-9-]{1,63})\}$/.exec(involvedObject.fieldPath ?? '')?.[1];
}

/** The type of the probe that the message of one of kubelet's Killing Events blames, if any. */
export function failedProbeIn(message: string): string | undefined {
  return /failed (liveness|startup) probe/.exec(message)?.[1];
}

/** The latest that kubelet has begun of the container since a time on the wall clock. Rejects if that cannot be read. */
export async function lastKubeletStop(
  { client, clock }: { client: StreamClient; clock: Clock },
  pod: PodRef,
  container: string,
  since: number,
): Promise<KubeletStop | undefined> {
  let latest: KubeletStop | undefined;
  const reader = new JsonListReader({
    maxBytes: MAX_BYTES,
    onValue: (value) => {
      const event = value as CoreV1Event;
      const at = Date.parse(String(event.lastTimestamp));
      if (containerNamedIn(event) !== container || !(at >= (latest?.at ?? since))) return;
      latest = { at, forProbe: failedProbeIn(event.message ?? '') };
    },
    onTooLarge: () => undefined,
  });
  let bytes = 0;
  const receive = (chunk: Buffer): void => {
    bytes += chunk.length;
    if (bytes > MAX_BYTES) throw new Error('they are over 1 MiB');
    reader.write(chunk);
  };
  const fieldSelector = `involvedObject.uid=${pod.uid},reason=Killing,source=kubelet`;
  const query = new URLSearchParams({ fieldSelector, limit: String(MAX_EVENTS) });
  const timeout = new AbortController();
  const timer = clock.after(TIMEOUT_MS, () => timeout.abort());
  try {
    await client.stream(`/api/v1/namespaces/${pod.namespace}/events?${query.toString()}`, receive, timeout.signal);
    return latest;
  } catch (cause) {
    const why = timeout.signal.aborted ? `no answer in ${TIMEOUT_MS / 1000} s` : messageOf(cause);
    throw new Error(`cannot read kubelet's Events, to see whether it is stopping the container itself: ${why}`, {
      cause,
    });
  } finally {
    timer.cancel();
  }
}
