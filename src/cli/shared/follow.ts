// What the commands that have --watch share.
import type { V1Pod } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { type WatchListener, ListWatch } from '../../kube/list-watch.js';
import { sleep, systemClock } from '../../util/clock.js';
import { apiFailure, pathOf, type Scope } from './cluster-pods.js';

const STEP_MS = 250;

/** Runs `work` with a signal that an interrupt aborts, and that is aborted once `work` ends. */
export async function untilInterrupted(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  const stop = (): void => controller.abort();
  process.once('SIGINT', stop).once('SIGTERM', stop);
  // A reader such as `head` has had enough.
  process.stdout.once('error', stop);
  await work(controller.signal).finally(stop);
}

export async function repeat(signal: AbortSignal, step: () => void | Promise<void>): Promise<void> {
  while (!signal.aborted) {
    await step();
    await sleep(systemClock, STEP_MS, signal);
  }
}

/**
 * Gives a map, by UID, that goes on holding what `summarize` makes of each pod in scope.
 * It rejects if the first list fails. A later error is printed, and it goes on.
 */
export function followPods<T>(
  client: ApiClient,
  scope: Scope,
  summarize: (pod: V1Pod) => T,
  signal: AbortSignal,
): Promise<ReadonlyMap<string, T>> {
  const path = pathOf(client, scope);
  const summaries = new Map<string, T>();
  const failed = new AbortController();
  signal.addEventListener('abort', () => failed.abort());
  let state: 'listing' | 'following' | 'cut off' = 'listing';

  return new Promise((resolve, reject) => {
    const listener: WatchListener<V1Pod> = {
      onObject: (pod) => summaries.set(pod.metadata?.uid ?? '', summarize(pod)),
      onDelete: (pod) => summaries.delete(pod.metadata?.uid ?? ''),
      onListed: (uids) => {
        for (const uid of summaries.keys()) if (!uids.has(uid)) summaries.delete(uid);
        resolve(summaries);
      },
      onContact: () => {
        if (state === 'cut off') console.error('nsprobe: the watch has resumed');
        state = 'following';
      },
      onError: (error) => {
        const failure = apiFailure(error, client);
        if (state === 'following') console.error(`nsprobe: changes may be missed for now: ${failure.message}`);
        if (state === 'listing') {
          reject(failure);
          failed.abort();
        }
        state = 'cut off';
      },
    };
    void new ListWatch({ client, path, clock: systemClock, listener, signal: failed.signal })
      .run()
      .then(() => resolve(summaries));
  });
}
