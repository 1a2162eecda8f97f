export interface Timer {
  cancel(): void;
}

/** Where the agent gets the time. It is handed in, so that tests of timing are exact. */
export interface Clock {
  /** Monotonic milliseconds. Every duration and deadline is measured on these. */
  now(): number;
  /** Milliseconds since 1970, which can step in either direction. Only for the times in API objects. */
  wallTime(): number;
  /** The CPU time that this process has used, in milliseconds. */
  cpuMs(): number;
  /** How long the event loop has had nothing to do, in milliseconds. */
  idleMs(): number;
  /** Runs `task` once, in a later turn of the event loop. */
  after(delayMs: number, task: () => void): Timer;
}

/** One moment, on both of a clock's scales. */
export interface Instant {
  readonly monotonic: number;
  readonly wall: number;
}

export function instantOn(clock: Clock): Instant {
  return { monotonic: clock.now(), wall: clock.wallTime() };
}

/** Node.js would run a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => performance.now(),
  wallTime: () => Date.now(),
  cpuMs: () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  idleMs: () => performance.nodeTiming.idleTime,
  after: (delayMs, task) => {
    const timeout = setTimeout(task, Math.min(Math.ceil(delayMs), LONGEST_TIMER_MS));
    return { cancel: () => clearTimeout(timeout) };
  },
};

/** Resolves after the delay, or as soon as `signal` aborts. */
export function sleep(clock: Clock, delayMs: number, signal?: AbortSignal): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      timer.cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = clock.after(delayMs, wake);
    signal?.addEventListener('abort', wake);
  });
}
