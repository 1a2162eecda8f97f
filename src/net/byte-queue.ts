const NOTHING = Buffer.alloc(0);

/** Gathers pieces into one buffer, in linear time. A list of the pieces would cost a hundred bytes for each. */
export class ByteQueue {
  #buffer = NOTHING;
  #length = 0;

  get length(): number {
    return this.#length;
  }

  append(bytes: Buffer, start = 0, end = bytes.length): void {
    const length = this.#length + end - start;
    if (length > this.#buffer.length) {
      const grown = Buffer.allocUnsafe(Math.ceil(length * 1.5));
      this.#buffer.copy(grown, 0, 0, this.#length);
      this.#buffer = grown;
    }
    bytes.copy(this.#buffer, this.#length, start, end);
    this.#length = length;
  }

  /** The bytes from `start` on. They stay in the queue. */
  from(start: number): Buffer {
    return this.#buffer.subarray(start, this.#length);
  }

  /** Gives all the bytes, and empties the queue. */
  take(): Buffer {
    const bytes = this.#buffer.subarray(0, this.#length);
    this.#buffer = NOTHING;
    this.#length = 0;
    return bytes;
  }
}
