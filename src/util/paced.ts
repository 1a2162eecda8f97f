import { type Clock, sleep } from './clock.js';

export interface Rest {
  /** How many times as long as the run before it. */
  readonly factor: number;
  readonly mostMs: number;
}

/**
 * Bounds the cost of `work` however often it is asked for. One run serves everyone who asked before it began, so no
 * result is stale, and is followed by a rest.
 */
export function paced<T>(clock: Clock, work: () => Promise<T>, rest: Rest): () => Promise<T> {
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
      restsUntil = ended + Math.min((ended - began) * rest.factor, rest.mostMs);
    }
  };
  return () => {
    next ??= previous.then(run, run);
    previous = next;
    return next;
  };
}
