import type { OneOf } from '../../conditions/reasons.js';
import type { Condition, PodEvent } from '../../conditions/types.js';
import type { PodView } from '../../pod/view.js';
import type { Parsed, PlannedProbe, Probe } from '../../spec/types.js';
import type { AgentError } from '../../util/agent-error.js';

export interface Refusal {
  readonly address: string;
  /** The app saw nothing of the attempt, so repeating it often does no harm. */
  readonly wasUnseen: boolean;
  /** What listens in the pod instead, if that was asked for. */
  readonly diagnosis?: string | undefined;
}

/** How an attempt ended. Only the first two say anything about the pod. */
export type Outcome =
  | { readonly result: 'passed'; readonly message: string; readonly warning?: string }
  | { readonly result: 'failed'; readonly message: string; readonly refusal?: Refusal }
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
  /** The pod's startup probes that have yet to pass. */
  readonly pendingStartups: readonly PlannedProbe[];
}

export type Input =
  | ({ readonly kind: 'pod-changed' } & PodChange)
  | { readonly kind: 'time-passed' }
  | { readonly kind: 'attempt-ended'; readonly outcome: Outcome }
  /** There was no room for an extra attempt. */
  | { readonly kind: 'attempt-declined' }
  /** The runtime is being told to stop the container. */
  | { readonly kind: 'stop-began'; readonly container: ContainerRef }
  | { readonly kind: 'hook-failed'; readonly container: ContainerRef; readonly cause: string };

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
  /** It is a copy of kubelet's probe, so advice about it must be for kubelet's. */
  readonly isShadow?: boolean;
}

export interface AttemptRequest {
  readonly target: ProbeTarget;
  /** An attempt of fast start, which may be declined. */
  readonly isExtra: boolean;
  /** If the connection is refused, find out what listens. */
  readonly wantsDiagnosis: boolean;
}

export interface StopOrder {
  readonly container: ContainerRef;
  readonly graceSeconds: number;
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
  /** The container's other probes need wait no longer. */
  | { readonly kind: 'startup-passed' }
  | { readonly kind: 'report-error'; readonly error: AgentError }
  | { readonly kind: 'report-lateness'; readonly ms: number }
  | { readonly kind: 'report-stop' };
