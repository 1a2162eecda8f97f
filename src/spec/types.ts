import type { OneOf } from '../conditions/reasons.js';
import type { Handler } from '../probes/types.js';
import type { NamespaceGlobs } from './namespaces.js';

export const PREFIX = 'nsprobe.io/';

/** An annotation with its defaults filled in, and its port and containers looked up in the pod. */
export interface Probe {
  readonly type: 'readiness' | 'liveness' | 'startup';
  readonly handler: Handler;
  readonly port: number;
  /** `localhost` or a loopback literal in canonical form; absent for the pod's own IP. */
  readonly host?: string;
  readonly ipFamily?: 'IPv4' | 'IPv6' | 'Both';
  /** Names of the regular containers and native sidecars that the probe follows; never empty. */
  readonly containers: readonly string[];
  /** The port is declared by a container that it does not follow, such as a proxy. */
  readonly isPortAnothers?: true;
  /** The one of them that holds the probe's files, if it has any. */
  readonly secretsIn?: string;
  readonly initialDelaySeconds: number;
  readonly periodSeconds: number;
  readonly timeoutSeconds: number;
  readonly successThreshold: number;
  readonly failureThreshold: number;
  readonly startupSeconds?: number;
  readonly terminationGracePeriodSeconds?: number;
  /** Where it would stop its container, it only says so. */
  readonly dryRun?: true;
}

export interface Problem {
  readonly reason: OneOf<'InvalidProbe' | 'ProbeNotDefined' | 'Unsupported'>;
  /** Says where and how to fix it. Bounded in length, and never holds a header value. */
  readonly message: string;
  /** The line within the annotation's text, from 1, where that is known. */
  readonly line?: number;
}

export type Parsed = { probe: Probe } | { problem: Problem };

/** The probe of kubelet's that a shadow copies. */
export interface Shadowed {
  readonly container: string;
  readonly type: Probe['type'];
  /** Kubelet runs a command in the container, and so needs no network to the pod. */
  readonly isExec?: true;
}

interface PlanEntry {
  /** The annotation's key, which is also the condition's type. */
  readonly key: string;
  readonly gated: boolean;
}

export interface RunnableProbe extends PlanEntry {
  readonly kind: 'runnable';
  readonly probe: Probe;
  /**
   * It runs in spite of this, and stops no container. Either it is the last valid probe of an annotation that has since
   * been broken or removed, or it is a startup probe that is not allowed to stop one.
   */
  readonly problem: Problem | undefined;
  /** For a probe that stops its container: that container's preStop hook, if it is an httpGet. */
  readonly httpHook: Parsed | undefined;
  /** It is a readiness probe for want of a `type`, and has the name of a startup probe. */
  readonly mayBeStartup?: true;
}

/** What the author of an annotation that cannot run had in mind, as far as that can be told. */
export interface Intent {
  /** The containers that it was to follow, so that no other's restart clears its True. Undefined for all. */
  readonly containers: readonly string[] | undefined;
  readonly isStartup: 'yes' | 'maybe' | 'no';
}

export interface InvalidProbe extends PlanEntry {
  readonly kind: 'invalid';
  readonly problem: Problem;
  readonly intent: Intent;
}

/** A copy of one of kubelet's probes, which only reports. */
export interface ShadowProbe extends PlanEntry {
  readonly kind: 'shadow';
  readonly probe: Probe;
  readonly shadowOf: Shadowed;
}

/** What to do about one of the pod's own `nsprobe.io/` annotations or gates. */
export type OwnProbe = RunnableProbe | InvalidProbe;

export type PlannedProbe = OwnProbe | ShadowProbe;

/** The probe that is run for an entry, if one is. */
export function probeOf(planned: PlannedProbe): Probe | undefined {
  return planned.kind === 'invalid' ? undefined : planned.probe;
}

export function probesIn(plan: readonly PlannedProbe[]): Probe[] {
  return plan.flatMap((planned) => probeOf(planned) ?? []);
}

export interface PlanOptions {
  /** Absent offline, where the checks on IP families are left out. */
  readonly podIPs?: readonly string[];
  /** Lower-case parts of the names of runtime classes that have their own network stack. */
  readonly unsupportedRuntimeClasses: readonly string[];
  /** Whether the agent may probe a pod through its relay. */
  readonly sandboxes?: boolean | undefined;
  /** The pod is a manifest's, which no webhook has seen. */
  readonly isOffline?: boolean;
  /** Where the agent acts. Absent for everywhere. */
  readonly namespaces?: NamespaceGlobs | undefined;
  /** Whether the operator gave a CRI socket. */
  readonly canStopContainers: boolean;
  /**
   * The probes that ran before this edit, by key. One stands in for an invalid edit, or for a gate's removed
   * annotation, within the pod's limits.
   */
  readonly lastValid?: ReadonlyMap<string, Probe>;
}
