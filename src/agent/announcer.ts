import type { Condition } from '../kube/conditions.js';
import type { PodEvent } from '../kube/events.js';

const REPEAT_MS = 30 * 60_000;

export interface Notice {
  readonly reason: string;
  readonly message: string;
}

/** Decides which Events one probe raises, since `kubectl describe pod` shows no condition's message. */
export class Announcer {
  #condition: Condition | undefined;
  #conditionAt = 0;
  #trouble: Notice | undefined;
  #troubleAt = 0;
  #onlyStarted = true;

  /** The agent that wrote this condition has announced it. */
  adopt(condition: Condition, now: number): void {
    this.#condition = condition;
    this.#conditionAt = now;
    this.#onlyStarted &&= condition.reason === 'Starting';
  }

  /** `trouble` is what is wrong whether or not the condition may say so. A pod that is ending warns of nothing. */
  due(condition: Condition | undefined, trouble: Notice | undefined, ending: boolean, now: number): PodEvent[] {
    const events: PodEvent[] = [];
    if (!condition || condition.reason === trouble?.reason) {
      this.#conditionAt = now;
    } else if (this.#isDue(condition, ending, now)) {
      const type = condition.status === 'False' && !ending ? 'Warning' : 'Normal';
      events.push({ type, reason: condition.reason, message: condition.message });
      this.#conditionAt = now;
    }
    if (trouble && !same(trouble, this.#trouble)) {
      const adopted = !this.#trouble && same(trouble, this.#condition);
      this.#troubleAt = adopted ? now : -Infinity;
    }
    if (trouble && !ending && now - this.#troubleAt >= REPEAT_MS) {
      events.push({ type: 'Warning', reason: trouble.reason, message: trouble.message });
      this.#troubleAt = now;
    }
    this.#condition = condition;
    this.#trouble = trouble;
    this.#onlyStarted &&= !condition || condition.reason === 'Starting';
    return events;
  }

  #isDue({ status, reason }: Condition, ending: boolean, now: number): boolean {
    const isFirstSuccess = this.#onlyStarted && status === 'True';
    if (reason !== this.#condition?.reason) return !isFirstSuccess;
    return status === 'False' && !ending && now - this.#conditionAt >= REPEAT_MS;
  }
}

function same(a: Notice, b: Notice | undefined): boolean {
  return a.reason === b?.reason && a.message === b.message;
}
