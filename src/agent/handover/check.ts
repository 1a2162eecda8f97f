import { retryAfterMsOf } from '../../kube/api-error.js';
import { backoffMs } from '../../util/backoff.js';
import { type Clock, sleep } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';

/** After a pass, and at most after a failure. */
const REST_MS = 5000;

export interface CheckOptions {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** Rejects if the agent cannot do this. */
  readonly attempt: () => Promise<void>;
  readonly onFailure: (error: unknown) => void;
  /** Otherwise a pass stands until it is doubted. */
  readonly repeats?: boolean;
}

/** One thing that an agent must be able to do. It is tried until it passes. */
export class Check {
  readonly #options: CheckOptions;
  #problem: string | undefined = 'not yet shown';
  #isInDoubt = false;
  #isRunning = false;

  constructor(options: CheckOptions) {
    this.#options = options;
  }

  /** Undefined if the last attempt passed. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Has it tried, or tried again. However often this is called, it is tried no more often than it rests. */
  doubt(): void {
    this.#isInDoubt = true;
    if (!this.#isRunning) void this.#run();
  }

  async #run(): Promise<void> {
    const { clock, signal, attempt, onFailure, repeats } = this.#options;
    this.#isRunning = true;
    let failures = 0;
    while (!signal.aborted && (this.#isInDoubt || failures > 0 || repeats)) {
      this.#isInDoubt = false;
      let restMs = REST_MS;
      try {
        await attempt();
        this.#problem = undefined;
        failures = 0;
      } catch (error) {
        this.#problem = messageOf(error);
        onFailure(error);
        restMs = Math.max(backoffMs(++failures, REST_MS), retryAfterMsOf(error));
      }
      await sleep(clock, restMs, signal);
    }
    this.#isRunning = false;
  }
}
