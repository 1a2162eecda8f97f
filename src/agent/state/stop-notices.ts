import { formatLastStop, type LastStop } from '../../conditions/last-stop.js';
import type { EventReason } from '../../conditions/reasons.js';
import type { PodView } from '../../pod/view.js';
import type { Probe } from '../../spec/types.js';
import type { ContainerRef, Effect } from './types.js';

/** A container that outlives its grace by this long was not ended by that stop. */
const STOP_MARGIN_MS = 120_000;

/** What one probe says about the stops that it causes, or would. */
export class StopNotices {
  #begun: { readonly stop: LastStop; readonly endsBy: number } | undefined;
  #lastStop: string | undefined;
  #warnedOf: string | undefined;

  /** The latest that has ended a container, as a condition stores it. */
  get lastStop(): string | undefined {
    return this.#lastStop;
  }

  /** A stop that the runtime dropped is asked for again, but announced once. */
  ofStop(stop: LastStop, graceSeconds: number): Effect[] {
    const first = this.#begun?.stop.id === stop.id ? this.#begun.stop : undefined;
    this.#begun = { stop: first ?? stop, endsBy: stop.at + graceSeconds * 1000 + STOP_MARGIN_MS };
    if (first) return [];
    const message = `container ${stop.container} failed its ${stop.type} probe and is being stopped`;
    return [{ kind: 'report-stop' }, warning('Killing', message, true)];
  }

  /** A stop counts once its container has gone, so it is stored by the write that says so. */
  onPodChanged({ containers }: PodView, wallTime: number): void {
    const begun = this.#begun;
    if (!begun || wallTime > begun.endsBy || containers.some(({ id }) => id === begun.stop.id)) return;
    this.#lastStop = formatLastStop(begun.stop);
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
