import type { Holder, MemoryLedger } from './memory-ledger.js';

/** A place for one thing that can be made or read again. It may be emptied at any time, for another pod's sake. */
export interface Slot<T> {
  readonly value: T | undefined;
  /** Drops what it held. Returns whether there was room. */
  keep(value: T, bytes: number): boolean;
  clear(): void;
  /** It keeps nothing from now on. */
  close(): void;
}

/** All that one pod keeps between attempts only to save work. */
export class PodCache implements Holder {
  readonly #ledger: MemoryLedger;
  readonly #kept = new Map<object, { readonly value: unknown; readonly bytes: number }>();

  constructor(ledger: MemoryLedger) {
    this.#ledger = ledger;
  }

  evict(): void {
    this.#kept.clear();
  }

  slot<T>(): Slot<T> {
    const kept = this.#kept;
    let isClosed = false;
    const slot: Slot<T> = {
      get value() {
        return kept.get(slot)?.value as T | undefined;
      },
      keep: (value, bytes) => {
        slot.clear();
        const hasRoom = !isClosed && this.#growBy(bytes);
        if (hasRoom) kept.set(slot, { value, bytes });
        return hasRoom;
      },
      clear: () => {
        this.#growBy(-(kept.get(slot)?.bytes ?? 0));
        kept.delete(slot);
      },
      close: () => {
        isClosed = true;
        slot.clear();
      },
    };
    return slot;
  }

  #growBy(bytes: number): boolean {
    return this.#ledger.resize(this, this.#ledger.bytesOf(this) + bytes);
  }
}
