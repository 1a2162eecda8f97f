// The pod that `why` is about, and the ways to look things up in its status and Events.
import type { CoreV1Event, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { type LastStop, parseLastStop } from '../../conditions/last-stop.js';
import type { Condition } from '../../conditions/types.js';
import { containerNamedIn } from '../../kube/kubelet-stops.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { conditionsOf, statusesByName } from '../../pod/metadata.js';
import type { Probe } from '../../spec/types.js';
import { printable } from '../../util/printable.js';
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
  readonly container: string | undefined;
  readonly message: string;
  /** When it last happened, on the wall clock. */
  readonly at: number;
}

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

  statusOf(container: string): V1ContainerStatus | undefined {
    return this.#statuses.get(container);
  }

  shadowKeyOf(container: string, type: Probe['type']): string | undefined {
    return this.#shadowKeys.get(`${container} ${type}`);
  }

  conditionAt(key: string | undefined): Condition | undefined {
    return this.#conditions.get(key ?? '');
  }

  /** What kubelet said of that probe's latest failure, within a span of time. */
  kubeletsFailure(container: string, type: string, from: number, to = Infinity): SeenEvent | undefined {
    const start = new RegExp(`^(\\(combined from similar events\\): )?${type} probe (failed|errored[^:]*):\\s*`, 'i');
    const event = this.events.find(
      (each) => each.source === 'kubelet' && each.container === container && each.at <= to && start.test(each.message),
    );
    if (!event || event.at < from) return undefined;
    // A command's output can have many lines, or none.
    const message = event.message.replace(start, '').replace(/\s+/g, ' ').trim();
    return { ...event, message: printable(message) || 'its command failed, and printed nothing' };
  }

  /** Such as "5m ago". */
  ago(at: number): string {
    return Number.isFinite(at) ? `${formatAge(new Date(at).toISOString(), this.now) ?? ''} ago` : 'at an unknown time';
  }
}

/** The client leaves the API's times as text. NaN if there is none. */
export function timeOf(value: unknown): number {
  return Date.parse(String(value));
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
  return { source: source?.component ?? '', reason, container: containerNamedIn(event), message, at };
}
