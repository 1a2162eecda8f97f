import type { EventReason } from '../../conditions/reasons.js';
import type { Condition, PodEvent } from '../../conditions/types.js';

const REPEAT_MS = 30 * 60_000;

export interface Notice {
  readonly reason: EventReason;
  readonly message: string;
}

/** Decides which Events one probe raises, since `kubectl describe pod` shows no condition's message. */
export class Announcer {
  #condition: Condition | undefined;
  #conditionAt = 0;
  #problem: Notice | undefined;
  #problemAt = 0;
  #hasOnlyStarted = true;
  #repeatAt = Infinity;

  /** When a Warning is next to be repeated. */
  get repeatAt(): number {
    return this.#repeatAt;
  }

  /** The agent that wrote this condition has announced it. */
  adopt(condition: Condition, now: number): void {
    this.#condition = condition;
    this.#conditionAt = now;
    this.#hasOnlyStarted &&= condition.reason === 'Starting';
  }

  /** `problem` is what is wrong, whether or not the condition may say so. A pod that is ending warns of nothing. */
  due(condition: Condition | undefined, problem: Notice | undefined, isEnding: boolean, now: number): PodEvent[] {
    // A condition that only repeats the problem gets no Event of its own.
    const news = condition?.reason === problem?.reason ? undefined : condition;
    const warns = (news?.status === 'False' || news?.reason === 'Unverified') && !isEnding;
    const events = [...this.#ofCondition(news, warns, now), ...this.#ofProblem(problem, isEnding, now)];

    this.#condition = condition;
    this.#problem = problem;
    this.#hasOnlyStarted &&= !condition || condition.reason === 'Starting';
    const problemAt = problem && !isEnding ? this.#problemAt : Infinity;
    this.#repeatAt = REPEAT_MS + Math.min(warns ? this.#conditionAt : Infinity, problemAt);
    return events;
  }

  #ofCondition(news: Condition | undefined, warns: boolean, now: number): PodEvent[] {
    if (news && !this.#hasNewReason(news) && !(warns && this.#needsWarning(news, now))) return [];
    this.#conditionAt = now;
    return news ? [{ type: warns ? 'Warning' : 'Normal', reason: news.reason, message: news.message }] : [];
  }

  #ofProblem(problem: Notice | undefined, isEnding: boolean, now: number): PodEvent[] {
    if (!problem) return [];
    if (!same(problem, this.#problem)) {
      const wasAnnounced = !this.#problem && same(problem, this.#condition);
      this.#problemAt = wasAnnounced ? now : -Infinity;
    }
    if (isEnding || now - this.#problemAt < REPEAT_MS) return [];
    this.#problemAt = now;
    return [{ type: 'Warning', reason: problem.reason, message: problem.message }];
  }

  #hasNewReason({ status, reason }: Condition): boolean {
    const isFirstSuccess = this.#hasOnlyStarted && status === 'True';
    return reason !== this.#condition?.reason && !isFirstSuccess;
  }

  /** Whether the cause has changed, or its Event is old enough to be repeated before the API server forgets it. */
  #needsWarning({ message }: Condition, now: number): boolean {
    return message !== this.#condition?.message || now - this.#conditionAt >= REPEAT_MS;
  }
}

function same(a: Notice, b: Notice | undefined): boolean {
  return a.reason === b?.reason && a.message === b.message;
}
