import {
  BLAME_SLOW_ANSWERS,
  BLAME_THE_ANSWER,
  BLAME_THE_COMMAND,
  BLAME_THE_NETWORK,
} from '../../conditions/explanations.js';
import { timeToChangeMs } from '../../spec/time-to-change.js';
import type { Probe, Shadowed } from '../../spec/types.js';
import type { Notice } from './announcer.js';
import { isDue } from './cadence.js';

/** For kubelet's verdict to reach the API server, and then the agent. */
const REPORT_MS = 2000;

export interface Verdicts {
  readonly shadowOf: Shadowed;
  readonly probe: Probe;
  readonly passes: boolean;
  readonly isReadyToKubelet: boolean;
  /** Its passes come close to the timeout, so kubelet's attempts may well be just past it. */
  readonly isSlow: boolean;
  /** Why the shadow is refused or times out, if that is known. */
  readonly diagnosis: string | undefined;
}

interface Difference {
  readonly passes: boolean;
  readonly countsAt: number;
  hasLasted: boolean;
  /** Whether kubelet's attempts reach the app. The network is blamed only once its Events have been asked. */
  kubelet?: 'to ask' | 'asked' | 'answered' | 'unanswered';
}

/** Compares a shadow's verdict with kubelet's. Each has its own phase, so they often differ for a while. */
export class Comparison {
  #difference: Difference | undefined;
  #blamesNetwork = false;

  get blamesNetwork(): boolean {
    return this.#blamesNetwork && this.disagrees;
  }

  get disagrees(): boolean {
    return this.#difference?.hasLasted ?? false;
  }

  /** When `update` next has something to do. */
  get dueAt(): number {
    return this.#difference && !this.#difference.hasLasted ? this.#difference.countsAt : Infinity;
  }

  /** True once for each difference that may be the network's doing. `hear` then takes the answer. */
  takeQuestion(): boolean {
    if (this.#difference?.kubelet !== 'to ask') return false;
    this.#difference.kubelet = 'asked';
    return true;
  }

  hear(gotAnswer: boolean): void {
    if (this.#difference?.kubelet === 'asked') this.#difference.kubelet = gotAnswer ? 'answered' : 'unanswered';
  }

  /** Takes undefined while there is nothing to compare. Returns why kubelet holds the container unready, if known. */
  update(verdicts: Verdicts | undefined, now: number): Notice | undefined {
    if (!verdicts || verdicts.passes === verdicts.isReadyToKubelet) {
      this.#difference = undefined;
    } else if (this.#difference?.passes === verdicts.passes) {
      this.#difference.hasLasted = isDue(this.#difference.countsAt, now);
    } else {
      this.#difference = { passes: verdicts.passes, countsAt: now + catchUpMs(verdicts), hasLasted: false };
    }
    return verdicts && !verdicts.isReadyToKubelet ? this.#explain(verdicts) : undefined;
  }

  #explain({ shadowOf, passes, isSlow, diagnosis }: Verdicts): Notice | undefined {
    const cause = passes ? this.#whyOnlyInside(shadowOf, isSlow) : diagnosis;
    this.#blamesNetwork = cause === BLAME_THE_NETWORK;
    if (!cause) return undefined;
    const message = `kubelet's ${shadowOf.type} probe of container ${shadowOf.container} fails: ${cause}`;
    return { reason: 'ProbeExplained', message };
  }

  #whyOnlyInside({ isExec }: Shadowed, isSlow: boolean): string | undefined {
    const difference = this.#difference;
    if (!difference?.hasLasted) return undefined;
    if (isSlow) return BLAME_SLOW_ANSWERS;
    if (isExec) return BLAME_THE_COMMAND;
    difference.kubelet ??= 'to ask';
    if (difference.kubelet === 'answered') return BLAME_THE_ANSWER;
    return difference.kubelet === 'unanswered' ? BLAME_THE_NETWORK : undefined;
  }
}

/** The longest that kubelet can take to reach the same verdict. */
function catchUpMs({ probe, passes }: Verdicts): number {
  return timeToChangeMs(probe, passes ? probe.successThreshold : probe.failureThreshold) + REPORT_MS;
}
