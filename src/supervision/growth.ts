import type { PodRef } from '../conditions/types.js';

/** Measuring costs a read of /proc for each piece of work, so it waits until the agent has grown by this much. */
const WATCH_FROM_BYTES = 48 * 2 ** 20;
/** Growth is forgotten this slowly, by half in an hour, so that a pod that has long gone is not blamed for a leak. */
const KEPT_AT_EACH_BEAT = 0.9999;
const MAX_PODS = 1024;

export interface Grown {
  readonly pod: PodRef;
  bytes: number;
}

/** Adds up by how much the agent's memory grows during each pod's work. */
export class Growth {
  readonly #readBytes: () => number;
  readonly #atStart: number;
  readonly #byUid = new Map<string, Grown>();
  /** At the end of the last piece of work. Undefined while nothing is measured. */
  #bytes: number | undefined;
  #most: Grown | undefined;

  constructor(readBytes: () => number) {
    this.#readBytes = readBytes;
    this.#atStart = readBytes();
  }

  get most(): Grown | undefined {
    return this.#most;
  }

  onBeat(): void {
    const bytes = this.#read();
    this.#bytes = bytes !== undefined && bytes > this.#atStart + WATCH_FROM_BYTES ? bytes : undefined;
    if (this.#byUid.size > MAX_PODS) this.#byUid.clear();
    this.#most = undefined;
    for (const [uid, grown] of this.#byUid) {
      grown.bytes *= KEPT_AT_EACH_BEAT;
      if (grown.bytes <= 0) this.#byUid.delete(uid);
      else this.#rank(grown);
    }
  }

  /** A piece of work has ended: this pod's, or nobody's. Returns whether `most` has grown. */
  charge(pod: PodRef | undefined): boolean {
    const before = this.#bytes;
    if (before === undefined) return false;
    this.#bytes = this.#read() ?? before;
    if (!pod || this.#bytes === before) return false;
    const grown = this.#byUid.get(pod.uid) ?? { pod, bytes: 0 };
    grown.bytes += this.#bytes - before;
    this.#byUid.set(pod.uid, grown);
    this.#rank(grown);
    return this.#most === grown;
  }

  #rank(grown: Grown): void {
    if (grown.bytes > (this.#most?.bytes ?? 0)) this.#most = grown;
  }

  /** It fails while the agent has no descriptor left. */
  #read(): number | undefined {
    try {
      return this.#readBytes();
    } catch {
      return undefined;
    }
  }
}
