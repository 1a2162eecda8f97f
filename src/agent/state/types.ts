import type { OneOf } from '../../conditions/reasons.js';
import type { Condition, KubeletsReport, PodEvent } from '../../conditions/types.js';
import type { PodView } from '../../pod/view.js';
import type { Parsed, PlannedProbe, Probe } from '../../spec/types.js';
import type { AgentError } from '../../util/agent-error.js';
import type { Instant } from '../../util/clock.js';
import type { Headroom } from './headroom.js';
import type { PendingStartup } from './pending-startup.js';

export interface Refusal {
  readonly address: string;
  /** The app saw nothing of the attempt, so repeating it often does no harm. */
  readonly wasUnseen: boolean;
  /** What listens in the pod instead, if that was asked for. */
  readonly diagnosis?: string | undefined;
}

/** How an attempt ended. Only the first two say anything about the pod. */
export type Outcome =
  /** `usedShare` is how much of its timeout the app took, from 0 to 1. */
  | { readonly result: 'passed'; readonly message: string; readonly usedShare: number; readonly warning?: string }
  /** One that `isInDoubt` may not be the app's fault. It counts towards a False, and never towards a stop. */
  | {
      readonly result: 'failed';
      readonly message: string;
      readonly refusal?: Refusal;
      readonly isInDoubt?: boolean;
      /** Set for a timeout, with what the node shows to be behind it. The message ends with that. */
      readonly timeout?: { readonly cause: string | undefined };
    }
  | {
      readonly result: 'misconfigured';
      readonly reason: OneOf<'InvalidProbe' | 'Unsupported'>;
      readonly message: string;
    }
  | { readonly result: 'agent-error'; readonly error: AgentError };

export interface PodChange {
  readonly plan: PlannedProbe;
  readonly view: PodView;
  /** The probe's condition as it stands on the pod. */
  readonly observed: Condition | undefined;
  readonly pendingStartups: readonly PendingStartup[];
}

/** What a shadow reads kubelet's Events for. */
export type Question = 'restart' | 'disagreement';

export type Input =
  | ({ readonly kind: 'pod-changed' } & PodChange)
  | { readonly kind: 'time-passed' }
  | { readonly kind: 'attempt-ended'; readonly outcome: Outcome }
  /** There was no room for an extra attempt. */
  | { readonly kind: 'attempt-declined' }
  /** The runtime is being told to stop the container. */
  | { readonly kind: 'stop-began'; readonly container: ContainerRef }
  | { readonly kind: 'hook-failed'; readonly container: ContainerRef; readonly cause: string }
  | { readonly kind: 'kubelet-answered'; readonly about: Question; readonly report: KubeletsReport | undefined };

export interface ContainerRef {
  readonly id: string;
  readonly name: string;
}

/** What to probe. It stays the same object until either part changes. */
export interface ProbeTarget {
  readonly probe: Probe;
  readonly podIPs: readonly string[];
  /** The ID of the probe's `secretsIn`. */
  readonly secretsContainerId?: string;
  /** The ID of the container that it follows, if that is only one. Among several, it is not known which listens. */
  readonly containerId?: string;
  /** That one's name, in a pod that has others. */
  readonly containerName?: string;
}

export interface AttemptRequest {
  readonly target: ProbeTarget;
  /** An attempt of fast start, which may be declined. */
  readonly isExtra: boolean;
  /** A failure may be written, so find out what listens after a refusal, and what is behind a timeout. */
  readonly wantsDiagnosis: boolean;
  /** It is a copy of kubelet's probe, so advice about it must be for kubelet's. */
  readonly isShadow?: boolean;
}

export interface StopOrder {
  readonly container: ContainerRef;
  readonly graceSeconds: number;
  /** On the wall clock. If kubelet has begun to stop the container since then, it must be left to finish. */
  readonly kubeletStopsSince: number;
  /** The container's preStop hook, if it is an httpGet. The stopper runs the other kinds. */
  readonly httpHook: Parsed | undefined;
  /** The probe that failed. */
  readonly target: ProbeTarget;
}

export type Effect =
  | ({ readonly kind: 'attempt' } & AttemptRequest)
  /** Call off the attempt in flight, and never report its end. */
  | { readonly kind: 'cancel-attempt' }
  | { readonly kind: 'write-condition'; readonly condition: Condition; readonly periodMs: number }
  | { readonly kind: 'raise-event'; readonly event: PodEvent }
  | ({ readonly kind: 'stop-container' } & StopOrder)
  /** Send `kubelet-answered` with what its Events say of that container. `since` is the earliest stop that counts. */
  | { readonly kind: 'ask-kubelet'; readonly about: Question; readonly container: string; readonly since: number }
  /** `pendingStartup` has changed, which the pod's other probes must be told. */
  | { readonly kind: 'startup-changed' }
  | { readonly kind: 'report-error'; readonly error: AgentError }
  | { readonly kind: 'report-lateness'; readonly ms: number }
  | { readonly kind: 'report-stop' };

/** The rules for one entry of a pod's plan. It does no I/O and reads no clock: it takes inputs and returns effects. */
export interface StateMachine {
  readonly condition: Condition | undefined;
  /** The probe cannot run as it is written. */
  readonly isInvalid: boolean;
  readonly pendingStartup: PendingStartup | undefined;
  /** The container that is to be stopped. Ask again at the last moment: it may have passed meanwhile. */
  readonly containerToStop: ContainerRef | undefined;
  readonly headroom: Pick<Headroom, 'slowestAt'>;
  /** The monotonic time at which to send `time-passed`. Sending it sooner does no harm. */
  readonly wakeAt: number;
  handle(input: Input, now: Instant): Effect[];
}
