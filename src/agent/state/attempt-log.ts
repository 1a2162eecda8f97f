// What a shadow saw of one container, from which it tells why kubelet stopped that. Times are on the wall clock.
import { BLAME_SLOW_ANSWERS, BLAME_THE_COMMAND, BLAME_THE_NETWORK } from '../../conditions/explanations.js';
import type { ShadowProbe } from '../../spec/types.js';
import { isNearTimeout } from './headroom.js';
import type { Outcome } from './types.js';

const MAX_RUNS = 8;
/** An app that has failed this recently is not steady, and kubelet may only have met more of its failures. */
const STEADY_MS = 10 * 60_000;
/** An Event's time is rounded down to the second. */
const ROUNDING_MS = 1000;
const NOT_SEEN = "nsprobe's own attempts just before it do not show why";

/** Attempts in a row that ended alike. */
interface Run {
  /** Undefined for passes. */
  readonly failure: string | undefined;
  /** When its first attempt showed that. One that times out shows it from its start, and any other only at its end. */
  readonly since: number;
  lastBegan: number;
  count: number;
  lastSlowBegan: number;
}

export class AttemptLog {
  #runs: Run[] = [];

  get isEmpty(): boolean {
    return this.#runs.length === 0;
  }

  add(outcome: Outcome, began: number, ended: number): void {
    if (outcome.result !== 'passed' && outcome.result !== 'failed') return;
    const failure = outcome.result === 'failed' ? outcome.message : undefined;
    let run = this.#runs.at(-1);
    if (!run || run.failure !== failure) {
      const since = outcome.result === 'failed' && !outcome.timeout ? ended : began;
      run = { failure, since, lastBegan: began, count: 0, lastSlowBegan: -Infinity };
      this.#runs = [...this.#runs, run].slice(-MAX_RUNS);
    }
    run.lastBegan = began;
    run.count++;
    if (outcome.result === 'passed' && isNearTimeout(outcome.usedShare)) run.lastSlowBegan = began;
  }

  /** Why kubelet failed the probe, given the time of its Event and the time at which the container was seen to go. */
  causeOfStop({ probe, shadowOf }: ShadowProbe, killedAt: number, goneAt: number): string {
    const stepMs = Math.max(probe.periodSeconds, probe.timeoutSeconds) * 1000;
    const latestKill = Math.min(killedAt + ROUNDING_MS, goneAt);
    const failingSince = killedAt - (probe.failureThreshold + 1) * stepMs;
    // What came later may be the app shutting down.
    const before = this.#runs.filter(({ since }) => since < killedAt);
    const last = before.at(-1);
    if (last?.failure !== undefined) return last.failure;

    const sinceFirstPass = before.slice(before.findIndex(({ failure }) => failure === undefined));
    const lapse = sinceFirstPass.findLast(({ failure }) => failure !== undefined);
    if (lapse?.failure !== undefined && lapse.lastBegan >= failingSince) return lapse.failure;

    // The passes must reach from before kubelet's last attempt into its run of failures.
    const reachMs = Math.min(probe.failureThreshold - 1, 2) * stepMs;
    const coversKubelets =
      last && last.since <= killedAt - probe.timeoutSeconds * 1000 && last.lastBegan >= latestKill - reachMs;
    if (!coversKubelets || (lapse && lapse.lastBegan >= killedAt - STEADY_MS)) {
      return before.findLast((run) => run.failure !== undefined && run.lastBegan >= failingSince)?.failure ?? NOT_SEEN;
    }
    if (last.lastSlowBegan >= failingSince) return BLAME_SLOW_ANSWERS;
    return shadowOf.isExec ? BLAME_THE_COMMAND : BLAME_THE_NETWORK;
  }

  /** The commonest of the failures with which the log ends, if they were enough for kubelet to have acted on. */
  finalFailure({ probe }: ShadowProbe): string | undefined {
    const failing = this.#runs.slice(this.#runs.findLastIndex(({ failure }) => failure === undefined) + 1);
    const count = failing.reduce((sum, run) => sum + run.count, 0);
    // The two have different phases, so kubelet can be one attempt ahead.
    if (count < probe.failureThreshold - 1) return undefined;
    return failing.toSorted((a, b) => b.count - a.count)[0]?.failure;
  }
}
