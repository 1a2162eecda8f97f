interface Meaning {
  /** The status that a probe writes with it. `Unverified` also goes with False, on a pod that is set aside or has no agent. */
  readonly status: 'True' | 'False';
  /** It tells how the app is doing, and not what keeps nsprobe from knowing. */
  readonly isAboutTheApp: boolean;
}

/** Every reason that a condition can be given. */
export const REASONS = {
  ProbeSucceeded: { status: 'True', isAboutTheApp: true },
  ProbeFailed: { status: 'False', isAboutTheApp: true },
  Starting: { status: 'False', isAboutTheApp: true },
  ContainerNotRunning: { status: 'False', isAboutTheApp: true },
  InvalidProbe: { status: 'False', isAboutTheApp: false },
  ProbeNotDefined: { status: 'False', isAboutTheApp: false },
  Unsupported: { status: 'False', isAboutTheApp: false },
  NamespaceUnavailable: { status: 'False', isAboutTheApp: false },
  Unverified: { status: 'True', isAboutTheApp: false },
  Released: { status: 'True', isAboutTheApp: false },
} as const satisfies Record<string, Meaning>;

export type Reason = keyof typeof REASONS;

/** Some of the reasons. Unlike `Extract`, it refuses a name that is not one. */
export type OneOf<Some extends Reason> = Some;

/** Anyone who may write a pod's status can give it any reason. All that are not in the table are read as `Unknown`. */
export type StoredReason = Reason | 'Unknown';

export function readReason(text: string | undefined): StoredReason {
  return text !== undefined && Object.hasOwn(REASONS, text) ? (text as Reason) : 'Unknown';
}

/** An Event has the reason of the condition that it announces, or one of these. */
export type EventReason =
  | StoredReason
  | 'Killing'
  | 'WouldStop'
  | 'FailedPreStopHook'
  | 'ProbeDelayed'
  | 'ProbeExplained'
  | 'ProbeNearTimeout'
  | 'ProbeSuspended'
  | 'ProbeRefused';

/** An `Unverified` that has this in its message belongs to a suspended pod. */
export const SUSPENDED = 'the pod is suspended';
