import type { V1Pod } from '@kubernetes/client-node';
import type { PodRef } from '../conditions/types.js';
import { conditionsOf, usesNsprobe } from '../pod/metadata.js';
import { isFinished } from '../pod/view.js';
import type { Suspension, Suspensions } from '../supervision/suspensions.js';
import type { Notes } from '../supervision/types.js';
import type { ProbeSample, UnprobedPod } from '../telemetry/metrics.js';
import type { Clock } from '../util/clock.js';
import type { PodController } from './pod-controller.js';
import type { SetAside, Why } from './set-aside.js';
import type { Holder, MemoryLedger } from './shares/memory-ledger.js';
import { recordBytes } from './shares/sizes.js';

const REFUSED =
  "the pod is not probed: the node's agent is short of memory, and this pod is among those that take the most. " +
  "Give it fewer containers, probes or gates, or shorter annotations; or raise the agent's memory limit";

export interface PodEntryParts {
  readonly clock: Clock;
  readonly notes: Notes;
  readonly suspensions: Suspensions;
  readonly records: MemoryLedger;
  isShadowed(pod: V1Pod): boolean;
  createController(pod: V1Pod): PodController;
  setAside(pod: PodRef, why: Why): SetAside;
}

/** Decides whether one pod is probed, or set aside: suspended, or refused for the memory that it would take. */
export class PodEntry implements Holder {
  readonly #ref: PodRef;
  readonly #parts: PodEntryParts;
  #controller: PodController | undefined;
  #setAside: SetAside | undefined;
  #suspension: Suspension | undefined;
  #bytes = 0;

  constructor(ref: PodRef, parts: PodEntryParts) {
    this.#ref = ref;
    this.#parts = parts;
  }

  get isEmpty(): boolean {
    return !this.#controller && !this.#setAside;
  }

  get isDone(): boolean {
    return this.#controller?.isDone ?? false;
  }

  /** No copy of the pod is kept, so it takes a list to go on with it. */
  get needsPod(): boolean {
    const { clock, records } = this.#parts;
    if (this.#controller) return this.#controller.needsPod;
    return this.#suspension ? clock.wallTime() >= this.#suspension.until : records.hasRoomFor(this.#bytes);
  }

  get unprobed(): UnprobedPod | undefined {
    return this.#setAside && { namespace: this.#ref.namespace, isSuspended: this.#suspension !== undefined };
  }

  update(pod: V1Pod, isFromList: boolean): void {
    const { clock, suspensions, records } = this.#parts;
    if (!this.#controller) {
      this.#suspension = suspensions.of(pod, clock.wallTime(), this.#suspension);
      if (!this.#suspension?.isIgnored && !this.#hasWorkIn(pod)) {
        this.close();
        return;
      }
    }
    if (this.#suspension) {
      const { message, since, isIgnored } = this.#suspension;
      const setAside = this.#setAsideFor({ reason: 'ProbeSuspended', message, since });
      if (!isIgnored) setAside.update(pod, isFromList);
      return;
    }
    // It never shrinks, since a controller keeps the last valid probe of an annotation that was broken or removed.
    this.#bytes = Math.max(recordBytes(pod), records.bytesOf(this));
    if (records.resize(this, this.#bytes)) this.#probe(pod, isFromList);
    else this.#refuse().update(pod, isFromList);
  }

  evict(): void {
    const conditions = this.#controller?.conditions ?? [];
    this.#refuse().adopt(conditions);
  }

  samples(): ProbeSample[] {
    return this.#controller?.samples() ?? [];
  }

  close(): void {
    this.#controller?.close();
    this.#setAside?.close();
    this.#controller = this.#setAside = undefined;
    this.#parts.records.resize(this, 0);
  }

  #probe(pod: V1Pod, isFromList: boolean): void {
    this.#setAside?.close();
    this.#setAside = undefined;
    this.#controller ??= this.#parts.createController(pod);
    this.#controller.update(pod, isFromList);
  }

  #refuse(): SetAside {
    const since = this.#setAside?.why.since ?? this.#parts.clock.wallTime();
    return this.#setAsideFor({ reason: 'ProbeRefused', message: REFUSED, since });
  }

  #setAsideFor(why: Why): SetAside {
    if (this.#setAside?.why.message === why.message) return this.#setAside;
    this.close();
    return (this.#setAside = this.#parts.setAside(this.#ref, why));
  }

  #hasWorkIn(pod: V1Pod): boolean {
    // All that is left to do for a finished pod is to clear a True.
    if (isFinished(pod)) return conditionsOf(pod).some(({ status }) => status === 'True');
    return usesNsprobe(pod) || this.#parts.isShadowed(pod);
  }
}
