import type { PodRef } from '../conditions/types.js';

/** For the node. Essential Events have as much room again, so that no other Event can push one out. */
const MAX_WAITING = 500;

export interface WaitingEvent {
  readonly pod: PodRef;
  readonly essential: boolean;
  readonly body: object;
}

/** The Events that wait to be sent, oldest first. When it is full, whoever has the most waiting loses one. */
export class EventBacklog {
  readonly #waiting: WaitingEvent[] = [];

  /** Returns false if an Event had to be dropped. */
  add(event: WaitingEvent): boolean {
    this.#waiting.push(event);
    const rivals = this.#waiting.filter(({ essential }) => essential === event.essential);
    if (rivals.length <= MAX_WAITING) return true;
    const ofNamespace = largestGroup(rivals, ({ pod }) => pod.namespace, event);
    const [oldest = event] = largestGroup(ofNamespace, ({ pod }) => pod.uid, event);
    this.#waiting.splice(this.#waiting.indexOf(oldest), 1);
    return false;
  }

  takeOldest(namespace: string): WaitingEvent | undefined {
    const index = this.#waiting.findIndex(({ pod }) => pod.namespace === namespace);
    return index === -1 ? undefined : this.#waiting.splice(index, 1)[0];
  }
}

/** In a tie it is the newcomer's group, so that nobody pushes out an Event of one who has no more. */
function largestGroup(
  events: readonly WaitingEvent[],
  keyOf: (event: WaitingEvent) => string,
  newcomer: WaitingEvent,
): WaitingEvent[] {
  const groups = new Map<string, WaitingEvent[]>([[keyOf(newcomer), []]]);
  for (const event of events) {
    const group = groups.get(keyOf(event)) ?? [];
    group.push(event);
    groups.set(keyOf(event), group);
  }
  return [...groups.values()].reduce((largest, group) => (group.length > largest.length ? group : largest));
}
