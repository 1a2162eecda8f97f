export interface Holder {
  /** It must let go of all that it holds. The ledger has already forgotten it. */
  evict(): void;
}

/**
 * Divides a number of bytes between a node's pods. When they want more than there is, the costliest give way. So each
 * pod is sure of an equal share, whatever the others do, and may have more while nobody needs it.
 */
export class MemoryLedger {
  readonly #held = new Map<Holder, number>();
  #freeBytes: number;

  constructor(totalBytes: number) {
    this.#freeBytes = totalBytes;
  }

  bytesOf(holder: Holder): number {
    return this.#held.get(holder) ?? 0;
  }

  hasRoomFor(bytes: number): boolean {
    return this.#toEvictFor(bytes, bytes) !== undefined;
  }

  /** Sets what the holder has in all. Returns false, and changes nothing, if there is no room for that. */
  resize(holder: Holder, bytes: number): boolean {
    const costlier = this.#toEvictFor(bytes, bytes - this.bytesOf(holder));
    if (!costlier) return false;
    for (const other of costlier) this.#set(other, 0);
    this.#set(holder, bytes);
    for (const other of costlier) other.evict();
    return true;
  }

  /** Those who must give way to a holder of `bytes` that needs `moreBytes`, or undefined if even that is too little. */
  #toEvictFor(bytes: number, moreBytes: number): Holder[] | undefined {
    let missingBytes = moreBytes - this.#freeBytes;
    if (missingBytes <= 0) return [];
    const costlier = [...this.#held].filter(([, held]) => held > bytes).sort(([, a], [, b]) => b - a);
    const evicted: Holder[] = [];
    for (const [holder, held] of costlier) {
      evicted.push(holder);
      missingBytes -= held;
      if (missingBytes <= 0) return evicted;
    }
    return undefined;
  }

  #set(holder: Holder, bytes: number): void {
    this.#freeBytes -= bytes - this.bytesOf(holder);
    if (bytes > 0) this.#held.set(holder, bytes);
    else this.#held.delete(holder);
  }
}
