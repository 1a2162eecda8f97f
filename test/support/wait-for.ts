import { setTimeout as sleep } from 'node:timers/promises';

/** How many times slower than usual this machine is, as under emulation. It stretches every wait and its polling. */
export const SLOWNESS = Number(process.env.NSPROBE_TEST_SLOWNESS ?? 1);
if (!Number.isFinite(SLOWNESS) || SLOWNESS < 1) throw new Error('NSPROBE_TEST_SLOWNESS must be a number, 1 or more');

export interface WaitOptions {
  /** Default 60 s: generous, because only a failing test waits that long. */
  timeoutMs?: number;
  intervalMs?: number;
}

type Falsy = false | 0 | '' | null | undefined;

/**
 * Polls until `check` returns something truthy, and returns that. A throw means "not yet", and the last one is
 * reported if time runs out. `what` completes the sentence "timed out waiting for ...".
 */
export async function waitFor<T>(
  what: string,
  check: () => T | Falsy | Promise<T | Falsy>,
  { timeoutMs = 60_000, intervalMs = 50 }: WaitOptions = {},
): Promise<T> {
  const limitMs = timeoutMs * SLOWNESS;
  const deadline = performance.now() + limitMs;
  for (;;) {
    let cause: unknown;
    try {
      const value = await check();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    if (performance.now() >= deadline) {
      const detail = cause instanceof Error ? `: ${cause.message}` : '';
      throw new Error(`timed out after ${limitMs / 1000} s waiting for ${what}${detail}`, { cause });
    }
    await sleep(intervalMs * SLOWNESS);
  }
}
