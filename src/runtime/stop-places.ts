import type { Release } from '../util/semaphore.js';

/** For the stops beyond each pod's first. */
export const SHARED_PLACES = 256;

export interface StopOwner {
  readonly podUid: string;
  readonly namespace?: string | undefined;
}

/**
 * Bounds the stops that are under way, since a pod's author decides how long each takes. Every pod has one place of its
 * own, so no pod waits for another. Its further stops borrow shared places, of which a namespace gets half at most.
 */
export class StopPlaces {
  readonly #podsUsingOwn = new Set<string>();
  readonly #borrowedBy = new Map<string | undefined, number>();
  readonly #waiting = new Map<(release: Release) => void, StopOwner>();
  #free = SHARED_PLACES;

  /** Gives undefined if `signal` aborts first. */
  async acquire(owner: StopOwner, signal: AbortSignal): Promise<Release | undefined> {
    return this.#tryAcquire(owner) ?? this.#wait(owner, signal);
  }

  #wait(owner: StopOwner, signal: AbortSignal): Promise<Release | undefined> {
    return new Promise((resolve) => {
      const settle = (release?: Release): void => {
        this.#waiting.delete(settle);
        signal.removeEventListener('abort', giveUp);
        resolve(release);
      };
      const giveUp = (): void => settle();
      this.#waiting.set(settle, owner);
      signal.addEventListener('abort', giveUp);
    });
  }

  #tryAcquire({ podUid, namespace }: StopOwner): Release | undefined {
    if (!this.#podsUsingOwn.has(podUid)) {
      this.#podsUsingOwn.add(podUid);
      return this.#releasing(() => this.#podsUsingOwn.delete(podUid));
    }
    // A namespace leaves as many free as it holds, for the next.
    if ((this.#borrowedBy.get(namespace) ?? 0) >= this.#free) return undefined;
    this.#lend(namespace, 1);
    return this.#releasing(() => this.#lend(namespace, -1));
  }

  #lend(namespace: string | undefined, places: number): void {
    const borrowed = (this.#borrowedBy.get(namespace) ?? 0) + places;
    this.#free -= places;
    if (borrowed === 0) this.#borrowedBy.delete(namespace);
    else this.#borrowedBy.set(namespace, borrowed);
  }

  #releasing(giveBack: () => void): Release {
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      giveBack();
      this.#admitWaiting();
    };
  }

  #admitWaiting(): void {
    for (const [admit, owner] of this.#waiting) {
      const release = this.#tryAcquire(owner);
      if (release) admit(release);
    }
  }
}
