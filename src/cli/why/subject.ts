// The pod that `why` is about, and the ways to look things up in its status and Events.
import type { CoreV1Event, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { type LastStop, parseLastStop } from '../../conditions/last-stop.js';
import { type Condition, timeOf } from '../../conditions/types.js';
import { containerNamedIn, type Unhealthy, unhealthyIn } from '../../kube/kubelet-events.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { conditionsOf, statusesByName } from '../../pod/metadata.js';
import type { Probe } from '../../spec/types.js';
import { MESSAGE_LENGTH, printable } from '../../util/printable.js';
import { formatAge } from '../shared/print.js';

const MAX_SENTENCE_LENGTH = 1024;

export interface Finding {
  readonly kind: 'pod' | 'container' | 'kubelet-probe' | 'probe' | 'gate' | 'restart' | 'warning' | 'takeover';
  readonly container?: string;
  /** A condition's type, or for `kubelet-probe` the probe's type. */
  readonly probe?: string;
  /** One sentence a line. */
  readonly text: string;
}

export interface SeenEvent {
  readonly source: string;
  readonly reason: string;
  readonly isWarning: boolean;
  readonly container: string | undefined;
  readonly message: string;
  /** When it last happened, on the wall clock. */
  readonly at: number;
}

export type KubeletsFailure = Unhealthy & Pick<SeenEvent, 'at'>;

export interface StoredStop extends LastStop {
  /** The type of the condition that holds it. */
  readonly key: string;
}

export class Subject {
  readonly pod: V1Pod;
  readonly now: number;
  /** The newest first. */
  readonly events: readonly SeenEvent[];
  readonly stops: readonly StoredStop[];
  readonly #statuses: ReadonlyMap<string, V1ContainerStatus>;
  readonly #conditions: ReadonlyMap<string, Condition>;
  readonly #shadowKeys: ReadonlyMap<string, string>;

  constructor(pod: V1Pod, events: readonly CoreV1Event[], now: number) {
    this.pod = pod;
    this.now = now;
    this.events = events.map(seen).sort((a, b) => b.at - a.at);
    const conditions = conditionsOf(pod);
    this.stops = conditions.flatMap(({ type, lastStop = '' }) => {
      const stop = parseLastStop(lastStop);
      return stop && Number.isFinite(stop.at) ? [{ ...stop, key: type }] : [];
    });
    this.#statuses = statusesByName(pod);
    this.#conditions = new Map(conditions.map((condition) => [condition.type, condition]));
    this.#shadowKeys = new Map(
      [...shadowNamesOf(pod)].map(([key, { container, type }]) => [`${container} ${type}`, key]),
    );
  }

  /** An agent has written something about it. */
  get isKnownToNsprobe(): boolean {
    return this.#conditions.size > 0 || this.events.some(({ source }) => source === 'nsprobe');
  }

  statusOf(container: string): V1ContainerStatus | undefined {
    return this.#statuses.get(container);
  }

  shadowKeyOf(container: string, type: Probe['type']): string | undefined {
    return this.#shadowKeys.get(`${container} ${type}`);
  }

  conditionAt(key: string | undefined): Condition | undefined {
    return this.#conditions.get(key ?? '');
  }

  /** The latest that an Event tells of. Kubelet drops those of a pod that has many, so it may be old. */
  kubeletsFailure(container: string, type: string): KubeletsFailure | undefined {
    for (const { source, container: its, message, at } of this.events) {
      const failure = source === 'kubelet' && its === container ? unhealthyIn(message) : undefined;
      if (failure?.type !== type) continue;
      return { ...failure, at, detail: tidied(failure.detail) || 'its command failed, and printed nothing' };
    }
    return undefined;
  }

  /** Such as "5m ago". */
  ago(at: number): string {
    return Number.isFinite(at) ? `${formatAge(new Date(at).toISOString(), this.now) ?? ''} ago` : 'at an unknown time';
  }
}

/** A program's words, on one line and without the wrappers and IDs that a runtime puts around them. */
export function tidied(text: string): string {
  const short = text.slice(0, 4 * MESSAGE_LENGTH).replace(/rpc error: code = \w+ desc = | "[0-9a-f]{64}"/g, '');
  return printable(short.replace(/\s+/g, ' ').trim());
}

/** Makes a sentence of each part that there is. A part may hold a pod's text, and gets no line but its own. */
export function sentences(...parts: (string | false | undefined)[]): string {
  return lines(...parts.map((part) => part && printable(/[.!?]$/.test(part) ? part : `${part}.`, MAX_SENTENCE_LENGTH)));
}

/** Joins what `sentences` has made. */
export function lines(...texts: (string | false | undefined)[]): string {
  return texts.filter(Boolean).join('\n');
}

function seen(event: CoreV1Event): SeenEvent {
  const { source, reason = '', message = '', lastTimestamp } = event;
  const at = timeOf(lastTimestamp) || 0;
  return {
    source: source?.component ?? '',
    reason,
    isWarning: event.type === 'Warning',
    container: containerNamedIn(event),
    message,
    at,
  };
}
