import type { Holder, MemoryLedger } from './memory-ledger.js';

/** A place for one thing that can be made or read again. It may be emptied at any time, for another pod's sake. */
export class Slot<T> {
  readonly #cache: PodCache;
  #kept: { readonly value: T; readonly bytes: number } | undefined;
  #isClosed = false;

  constructor(cache: PodCache) {
    this.#cache = cache;
  }

  get value(): T | undefined {
    return this.#kept?.value;
  }

  /** Drops what it held. Returns whether there was room. */
  keep(value: T, bytes: number): boolean {
    this.clear();
    const hasRoom = !this.#isClosed && this.#cache.take(this, bytes);
    if (hasRoom) this.#kept = { value, bytes };
    return hasRoom;
  }

  clear(): void {
    if (this.#kept) this.#cache.giveBack(this, this.#kept.bytes);
    this.#kept = undefined;
  }

  /** It keeps nothing from now on. */
  close(): void {
    this.#isClosed = true;
    this.clear();
  }

  /** For its cache, once the ledger has taken the bytes back. */
  forget(): void {
    this.#kept = undefined;
  }
}

/** All that one pod keeps between attempts only to save work. */
export class PodCache implements Holder {
  readonly #ledger: MemoryLedger;
  readonly #filled = new Set<Slot<unknown>>();

  constructor(ledger: MemoryLedger) {
    this.#ledger = ledger;
  }

  evict(): void {
    for (const slot of this.#filled) slot.forget();
    this.#filled.clear();
  }

  slot<T>(): Slot<T> {
    return new Slot(this);
  }

  /** Returns whether there was room. */
  take(slot: Slot<unknown>, bytes: number): boolean {
    const hasRoom = this.#growBy(bytes);
    if (hasRoom) this.#filled.add(slot);
    return hasRoom;
  }

  giveBack(slot: Slot<unknown>, bytes: number): void {
    this.#filled.delete(slot);
    this.#growBy(-bytes);
  }

  #growBy(bytes: number): boolean {
    return this.#ledger.resize(this, this.#ledger.bytesOf(this) + bytes);
  }
}
