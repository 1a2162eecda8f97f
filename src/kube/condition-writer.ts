import type { Condition, PodRef } from '../conditions/types.js';
import type { Clock } from '../util/clock.js';
import { TokenBucket } from '../util/token-bucket.js';
import type { RequestClient } from './api.js';
import { type ConditionChange, patchConditions } from './conditions.js';
import { revisionOf } from './resource-version.js';
import { SlowWriteSender } from './slow-write-sender.js';
import type { Writable, WriteQueue } from './write-queue.js';

/** A pod that flaps gets this many writes at once, and then one a second. */
const BURST = 10;
const PER_SECOND = 1;
/**
 * Each write has the whole pod stored and sent to every watcher. So a pod that is larger than this gets fewer, or a few
 * large pods could keep the API server from every other pod's writes.
 */
const ORDINARY_POD_LENGTH = 32 * 1024;
const MAX_SLOWDOWN = 60;

export interface WriterContext {
  readonly client: RequestClient;
  readonly queue: WriteQueue;
  readonly clock: Clock;
  /** Of the pod, as it was last seen. */
  jsonLength(): number;
  onWrite(result: 'success' | 'error' | 'gone', pod: PodRef, error?: unknown): void;
}

interface Wanted {
  /** Undefined to remove it. */
  readonly condition: Condition | undefined;
  readonly correctEveryMs: number;
  /** It has been on the pod, so a difference now is another writer's doing. */
  landed: boolean;
  /** The earliest time for the next correction of another writer's change. */
  correctAt: number;
}

/**
 * Keeps one pod's conditions as they are wanted. It writes only what differs, a retry carries the newest state, and
 * another writer's change is corrected at a bounded rate.
 */
export class ConditionWriter implements Writable {
  readonly #pod: PodRef;
  readonly #context: WriterContext;
  readonly #sender: SlowWriteSender;
  readonly #wanted = new Map<string, Wanted>();
  #observed = new Map<string, Condition>();
  /** Versions before this one are the watch catching up with our own writes. */
  #version = 0n;
  /** What was last sent without an answer. It may have landed all the same. */
  readonly #unanswered = new Map<string, Condition | undefined>();
  readonly #budget = new TokenBucket(BURST, PER_SECOND);
  #noRetryBefore = 0;
  #writing = false;
  #closed = false;

  constructor(pod: PodRef, context: WriterContext) {
    this.#pod = pod;
    this.#context = context;
    this.#sender = new SlowWriteSender(context.clock, () => this.#unanswered.size > 0 && !this.#closed);
  }

  /** Whether the pod has every condition as it is wanted, and no write is in flight. */
  get isSettled(): boolean {
    return !this.#writing && ![...this.#wanted].some(([type, wanted]) => this.#differs(type, wanted));
  }

  get noRetryBefore(): number {
    return this.#noRetryBefore;
  }

  /** Returns false for a version of the pod from before our last write. */
  observe(conditions: readonly Condition[], resourceVersion: string | undefined): boolean {
    const version = revisionOf(resourceVersion);
    if (version !== 0n && version < this.#version) return false;
    this.#version = version;
    this.#observed = new Map(conditions.map((condition) => [condition.type, condition]));
    // An API server that is too slow to answer in time must not be sent what it has already stored.
    for (const [type, sent] of this.#unanswered)
      if (same(sent, this.#observed.get(type))) this.#unanswered.delete(type);
    return true;
  }

  /** For a list, which is the truth even if its versions are lower, as they are after etcd is restored. */
  forgetVersion(): void {
    this.#version = 0n;
  }

  want(type: string, condition: Condition | undefined, correctEveryMs: number): void {
    const before = this.#wanted.get(type);
    if (!before || !same(condition, before.condition)) {
      this.#wanted.set(type, { condition, correctEveryMs, landed: false, correctAt: before?.correctAt ?? 0 });
    }
  }

  /** Queues a write if anything differs. */
  sync(): void {
    this.#sender.abortIfUnneeded();
    let dueAt = Infinity;
    for (const [type, wanted] of this.#wanted) {
      if (this.#differs(type, wanted)) dueAt = Math.min(dueAt, wanted.landed ? wanted.correctAt : 0);
      else if (wanted.condition) wanted.landed = true;
      else this.#wanted.delete(type);
    }
    if (dueAt === Infinity || this.#closed) return;
    const { queue, clock } = this.#context;
    queue.add(this, Math.max(dueAt, this.#budget.availableAt(clock.now())));
  }

  close(): void {
    this.#closed = true;
    this.#sender.abortIfUnneeded();
    this.#context.queue.remove(this);
  }

  async flush(): Promise<void> {
    const now = this.#context.clock.now();
    const due = [...this.#wanted].filter(
      ([type, wanted]) => this.#differs(type, wanted) && (!wanted.landed || wanted.correctAt <= now),
    );
    if (due.length > 0) {
      this.#writing = true;
      await this.#write(due, now).finally(() => (this.#writing = false));
    }
    this.sync();
  }

  async #write(due: readonly [string, Wanted][], now: number): Promise<void> {
    const sent = new Map(due.map(([type, { condition }]) => [type, condition && this.#keepingLastStop(condition)]));
    const changes = [...sent].map(([type, condition]): ConditionChange => condition ?? { type, $patch: 'delete' });
    const corrections = due.filter(([, { landed }]) => landed);
    for (const [type, { condition }] of due) this.#unanswered.set(type, condition);
    this.#charge(now);
    const patched = await this.#sender
      .send((limits) => patchConditions(this.#context.client, this.#pod, changes, limits))
      .catch((error: unknown) => {
        this.#context.onWrite('error', this.#pod, error);
        throw error;
      });
    this.#context.onWrite(patched ? 'success' : 'gone', this.#pod);
    if (!patched) {
      this.close();
      return;
    }

    const version = revisionOf(patched.metadata?.resourceVersion);
    const watchIsBehind = version === 0n || version > this.#version;
    if (watchIsBehind) this.#version = version;
    for (const [, wanted] of corrections) wanted.correctAt = now + wanted.correctEveryMs;
    for (const [type, wanted] of due) {
      this.#unanswered.delete(type);
      wanted.landed = true;
      if (!watchIsBehind) continue;
      const stored = sent.get(type);
      if (stored) this.#observed.set(type, stored);
      else this.#observed.delete(type);
    }
  }

  #charge(now: number): void {
    const slowdown = Math.min(Math.max(this.#context.jsonLength() / ORDINARY_POD_LENGTH, 1), MAX_SLOWDOWN);
    this.#budget.setRate(PER_SECOND / slowdown, now);
    this.#budget.spend(1, now);
    // The burst is not for retries: the server may still be at work on the write that failed.
    this.#noRetryBefore = now + (slowdown - 1) * 1000;
  }

  /** The cause of a container's last stop outlives the agent that wrote it, and every later verdict. */
  #keepingLastStop(condition: Condition): Condition {
    return { ...condition, lastStop: condition.lastStop ?? this.#observed.get(condition.type)?.lastStop };
  }

  #differs(type: string, wanted: Wanted): boolean {
    return this.#unanswered.has(type) || !same(wanted.condition, this.#observed.get(type));
  }
}

/** An `a` with no last stop leaves that of `b` as it is. */
function same(a: Condition | undefined, b: Condition | undefined): boolean {
  return (
    a?.status === b?.status &&
    a?.reason === b?.reason &&
    a?.message === b?.message &&
    (a?.lastStop ?? b?.lastStop) === b?.lastStop &&
    a?.lastProbeTime === b?.lastProbeTime
  );
}
