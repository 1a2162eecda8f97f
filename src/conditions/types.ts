// What nsprobe stores about a pod: conditions and Events.
import type { EventReason, StoredReason } from './reasons.js';

export interface PodName {
  readonly namespace: string;
  readonly name: string;
}

export interface PodRef extends PodName {
  readonly uid: string;
}

/** An agent always sends every field, because a patch keeps the old value of one that is left out. */
export interface Condition {
  readonly type: string;
  readonly status: 'True' | 'False';
  readonly reason: StoredReason;
  readonly message: string;
  /** Stored at the end of the message, as last-stop.ts says. */
  readonly lastStop?: string | undefined;
  /** RFC 3339, to the second. Null only in a condition that someone else wrote. */
  readonly lastProbeTime: string | null;
  readonly lastTransitionTime: string | null;
}

export interface PodEvent {
  readonly type: 'Normal' | 'Warning';
  readonly reason: EventReason;
  readonly message: string;
  /** It is not dropped to make room for an ordinary Event. */
  readonly essential?: boolean;
}

/** What kubelet's Killing Event says. */
export interface KubeletStop {
  /** On the wall clock, to the second. */
  readonly at: number;
  /** The type of the probe that failed, if that is why. */
  readonly forProbe: string | undefined;
}

/** What kubelet's Events say of one container. */
export interface KubeletsReport {
  readonly stop: KubeletStop | undefined;
  /** The types of the probes whose latest failure was an answer of the app's, which shows that the network works. */
  readonly answered: readonly string[];
}

/** The client leaves the API's times as text. NaN if there is none. */
export function timeOf(value: unknown): number {
  return Date.parse(String(value));
}

/** The API server keeps times to the second. */
export function timestamp(ms: number): string {
  return `${new Date(ms).toISOString().slice(0, 19)}Z`;
}
