import type { Probe } from '../../spec/types.js';

/** A startup probe, or an annotation that was meant as one, that has neither passed nor had its time. */
export interface PendingStartup {
  readonly key: string;
  /** Undefined if it is not known whose it is, which counts for every container. */
  readonly containers: readonly string[] | undefined;
  /** False if it may neither pass nor get the container restarted. Readiness must not freeze for that. */
  readonly holdsReadiness: boolean;
}

/** `hasVerdict` says that the probe has judged this container already. Readiness then goes on: traffic follows it. */
export function awaitedStartups(
  probe: Probe,
  hasVerdict: boolean,
  pending: readonly PendingStartup[],
): PendingStartup[] {
  if (probe.type === 'startup' || (probe.type === 'readiness' && hasVerdict)) return [];
  return pending.filter(
    ({ containers, holdsReadiness }) =>
      (holdsReadiness || probe.type === 'liveness') &&
      (containers?.some((name) => probe.containers.includes(name)) ?? true),
  );
}

/** An ordinary startup probe speaks for itself. Nothing else would tell that a mistaken one holds liveness back. */
export function explainMistakenStartup(awaited: readonly PendingStartup[]): string | undefined {
  const mistaken = awaited.find(({ holdsReadiness }) => !holdsReadiness);
  return mistaken && `it waits for ${mistaken.key}, which seems meant as a startup probe and does not work as one`;
}
