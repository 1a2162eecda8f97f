/** Kubelet reads no more of a body than this. */
export const BODY_LIMIT = 10 * 1024;

/**
 * Counts the first bytes of a reply and looks for a text in them, wherever they are split. It takes no pattern, since
 * one tenant's pattern could stall the node's agent.
 */
export class BodyScan {
  found: boolean;
  readonly #wanted: Buffer | undefined;
  readonly #limit: number;
  #length = 0;
  #kept: Buffer | undefined;

  constructor(wanted: Buffer | undefined, limit = BODY_LIMIT) {
    this.#wanted = wanted;
    this.#limit = limit;
    this.found = !wanted?.length;
  }

  get full(): boolean {
    return this.#length >= this.#limit;
  }

  add(chunk: Buffer): void {
    const before = this.#length;
    this.#length = Math.min(before + chunk.length, this.#limit);
    if (this.found || !this.#wanted) return;
    this.#kept ??= Buffer.allocUnsafe(this.#limit);
    chunk.copy(this.#kept, before);
    const from = Math.max(0, before - this.#wanted.length + 1);
    this.found = this.#kept.subarray(from, this.#length).includes(this.#wanted);
  }
}
