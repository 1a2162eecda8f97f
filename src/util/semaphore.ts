/** Gives a place back. A second call does nothing. */
export type Release = () => void;

/** A fixed number of places, which go to those who wait in the order in which they came. */
export class Semaphore {
  #free: number;
  readonly #waiting = new Set<(release: Release) => void>();

  constructor(places: number) {
    this.#free = places;
  }

  /** Undefined if every place is taken. */
  tryAcquire(): Release | undefined {
    if (this.#free === 0) return undefined;
    this.#free--;
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      this.#free++;
      this.#admitNext();
    };
  }

  /** Runs `work` once it has a place. If `signal` aborts before that, it rejects with the signal's reason. */
  async run<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const release = this.tryAcquire() ?? (await this.#wait(signal));
    try {
      return await work();
    } finally {
      release();
    }
  }

  #wait(signal: AbortSignal | undefined): Promise<Release> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      this.#waiting.add(resolve);
      signal?.addEventListener('abort', () => {
        this.#waiting.delete(resolve);
        reject(signal.reason as Error);
      });
    });
  }

  #admitNext(): void {
    const [admit] = this.#waiting;
    const release = admit && this.tryAcquire();
    if (!admit || !release) return;
    this.#waiting.delete(admit);
    admit(release);
  }
}
