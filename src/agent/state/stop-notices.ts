import type { EventReason } from '../../conditions/reasons.js';
import type { Probe } from '../../spec/types.js';
import type { ContainerRef, Effect } from './types.js';

/** What one probe says about the stops that it causes, or would. */
export class StopNotices {
  #announcedStopOf: string | undefined;
  #warnedOf: string | undefined;

  /** A stop that the runtime dropped is asked for again, but announced once. */
  ofStop({ id, name }: ContainerRef, type: Probe['type']): Effect[] {
    if (id === this.#announcedStopOf) return [];
    this.#announcedStopOf = id;
    const message = `container ${name} failed its ${type} probe and is being stopped`;
    return [{ kind: 'report-stop' }, warning('Killing', message, true)];
  }

  /** Once for each run of failures. */
  ofDryRun({ id, name }: ContainerRef, type: Probe['type']): Effect[] {
    if (id === this.#warnedOf) return [];
    this.#warnedOf = id;
    return [warning('WouldStop', `container ${name} failed its ${type} probe, and would be stopped but for dryRun`)];
  }

  ofFailedHook({ name }: ContainerRef, cause: string): Effect[] {
    return [warning('FailedPreStopHook', `the preStop hook of container ${name} failed: ${cause}`)];
  }

  onPassed(): void {
    this.#warnedOf = undefined;
  }
}

function warning(reason: EventReason, message: string, essential = false): Effect {
  return { kind: 'raise-event', event: { type: 'Warning', reason, message, essential } };
}
