import type { Duplex } from 'node:stream';

/** Reads one protocol's reply. It does no I/O and never waits, so all that a reply can cost is spent in these calls. */
export interface Reader {
  /** Returns whether to read on. Throws a Failure at the first thing that is wrong. */
  onData(chunk: Buffer): boolean;
  /** The server has closed the connection. Throws a Failure unless that completes the reply. */
  onEnd(): void;
}

/** All that a protocol sees of a socket, with or without TLS. Whoever opened it closes it. */
export interface Connection {
  write(bytes: Uint8Array): void;
  /** Feeds `reader` until it has enough. Call it in the turn in which the connection opened or the last read ended. */
  read(reader: Reader): Promise<void>;
}

/** A Connection over a stream. Bytes that come after the reader has finished are dropped. */
export class StreamConnection implements Connection {
  readonly #stream: Duplex;
  #reading: { reader: Reader; resolve: () => void; reject: (error: unknown) => void } | undefined;
  #interruption: { error: unknown } | undefined;
  #isListening = false;

  constructor(stream: Duplex) {
    this.#stream = stream;
  }

  write(bytes: Uint8Array): void {
    if (this.#stream.writable) this.#stream.write(bytes);
  }

  read(reader: Reader): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#reading = { reader, resolve, reject };
      if (this.#interruption) this.interrupt(this.#interruption.error);
      else if (this.#stream.destroyed) this.#feed(undefined);
      else if (!this.#isListening) {
        this.#isListening = true;
        this.#stream.on('data', this.#feed).on('end', this.#onEnd).on('close', this.#onEnd);
      }
    });
  }

  /** Makes the read reject with `error`, now or when it begins. */
  interrupt(error: unknown): void {
    this.#interruption ??= { error };
    this.#reading?.reject(error);
    this.#reading = undefined;
  }

  /** On Node.js 24 a stream lasts until the next full garbage collection, and so would all that its listeners hold. */
  close(): void {
    this.#stream.off('data', this.#feed).off('end', this.#onEnd).off('close', this.#onEnd).destroy();
  }

  readonly #onEnd = (): void => this.#feed(undefined);

  /** No chunk means the end of the stream. */
  readonly #feed = (chunk: Buffer | undefined): void => {
    const reading = this.#reading;
    if (!reading) return;
    try {
      if (!chunk) reading.reader.onEnd();
      else if (reading.reader.onData(chunk)) return;
      this.#reading = undefined;
      reading.resolve();
    } catch (error) {
      this.interrupt(error);
    }
  };
}

/** The same connection, with `listener` hearing all that is read from it. */
export function overheard(connection: Connection, listener: ((chunk: Buffer) => void) | undefined): Connection {
  if (!listener) return connection;
  const pass = (reader: Reader, chunk: Buffer): boolean => {
    listener(chunk);
    return reader.onData(chunk);
  };
  return {
    write: (bytes) => connection.write(bytes),
    read: (reader) => connection.read({ onData: (chunk) => pass(reader, chunk), onEnd: () => reader.onEnd() }),
  };
}
