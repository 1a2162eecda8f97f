import type { Probe } from '../../spec/types.js';

/** A startup probe, or an annotation that was meant as one, that has neither passed nor had its time. */
export interface PendingStartup {
  /** Undefined if it is not known whose it is, which counts for every container. */
  readonly containers: readonly string[] | undefined;
  /** False if it may neither pass nor get the container restarted. Readiness must not freeze for that. */
  readonly holdsReadiness: boolean;
}

/** `hasVerdict` says that the probe has judged this container already. Readiness then goes on: traffic follows it. */
export function waitsForStartup(probe: Probe, hasVerdict: boolean, pending: readonly PendingStartup[]): boolean {
  if (probe.type === 'startup' || (probe.type === 'readiness' && hasVerdict)) return false;
  return pending.some(
    ({ containers, holdsReadiness }) =>
      (holdsReadiness || probe.type === 'liveness') &&
      (containers?.some((name) => probe.containers.includes(name)) ?? true),
  );
}
