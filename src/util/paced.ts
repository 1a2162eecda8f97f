import { type Clock, sleep } from './clock.js';

const MAX_REST_MS = 500;

/**
 * Bounds the cost of `work` however often it is asked for. One run serves everyone who asked before it began, so no
 * result is stale, and is followed by a rest of `restFactor` times its length.
 */
export function paced<T>(clock: Clock, work: () => Promise<T>, restFactor: number): () => Promise<T> {
  let previous: Promise<unknown> = Promise.resolve();
  let next: Promise<T> | undefined;
  let restsUntil = 0;

  const run = async (): Promise<T> => {
    const restMs = restsUntil - clock.now();
    if (restMs > 0) await sleep(clock, restMs);
    next = undefined;
    const began = clock.now();
    try {
      return await work();
    } finally {
      const ended = clock.now();
      restsUntil = ended + Math.min((ended - began) * restFactor, MAX_REST_MS);
    }
  };
  return () => {
    next ??= previous.then(run, run);
    previous = next;
    return next;
  };
}
