import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type SecureContext, TLSSocket } from 'node:tls';
import type { FairTurns } from './fair-turns.js';

/** Far more than a handshake or a record. Node.js keeps all that it is fed after TLS has failed or ended. */
const MAX_BYTES_WITHOUT_TEXT = 64 * 1024;

export interface WireListener {
  /** The TLS handshake is over. */
  onSecure(): void;
  onData(bytes: Buffer): void;
  /** The client will send no more, and may still be reading. */
  onEnd(): void;
  /** Called once, whichever side ends it. */
  onClosed(): void;
}

export interface WireOptions {
  readonly source: string;
  readonly turns: FairTurns;
  readonly secureContext: SecureContext | undefined;
  readonly listener: WireListener;
}

/**
 * A client's socket, which is read only in that client's turns. TLS is fed from those turns too, since OpenSSL would
 * otherwise read the socket as fast as the client writes, and unmeasured.
 */
export class Wire {
  readonly #socket: Socket;
  readonly #options: WireOptions;
  #tls: { readonly records: Duplex; readonly text: TLSSocket } | undefined;
  #bytesWithoutText = 0;
  #hasStarted = false;
  #isPaused = false;
  #isClosed = false;

  constructor(socket: Socket, options: WireOptions) {
    this.#socket = socket;
    this.#options = options;
    for (const event of ['error', 'close']) socket.on(event, () => this.close());
    // Once both sides have ended, Node.js would close it without a reset.
    socket.on('end', () => (this.#tls || socket.writableEnded ? this.close() : options.listener.onEnd()));
    this.#askForTurn();
  }

  pause(): void {
    this.#isPaused = true;
    this.#options.turns.remove(this.#options.source, this.#takeTurn);
  }

  resume(): void {
    this.#isPaused = false;
    if (this.#socket.readableLength > 0) this.#askForTurn();
  }

  /** `onSent` is called once the kernel has it all, and not if the connection closes first. */
  write(parts: readonly (string | Buffer)[], onSent?: () => void): void {
    const stream = this.#tls?.text ?? this.#socket;
    const afterLast = (error?: Error | null): void => {
      if (!error && !this.#isClosed) onSent?.();
    };
    stream.cork();
    for (const [index, part] of parts.entries()) stream.write(part, index === parts.length - 1 ? afterLast : undefined);
    stream.uncork();
  }

  /** Tells the client that nothing more will come. */
  end(): void {
    (this.#tls?.text ?? this.#socket).end();
  }

  /** With a reset: after an orderly close, the kernel would keep for minutes whatever the client has not read. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.pause();
    const socket = this.#socket;
    // A reset fails, and leaks the descriptor, while a shutdown is under way.
    if (socket.destroyed || (socket.writableEnded && !socket.writableFinished)) socket.destroy();
    else socket.resetAndDestroy();
    // Later, since this call may have come from inside OpenSSL.
    const text = this.#tls?.text;
    if (text) setImmediate(() => text.destroy());
    this.#options.listener.onClosed();
  }

  #askForTurn(): void {
    if (!this.#isPaused && !this.#isClosed) this.#options.turns.add(this.#options.source, this.#takeTurn);
  }

  readonly #takeTurn = (): void => {
    if (this.#hasStarted) this.#read();
    else this.#start();
  };

  #read(): void {
    const bytes = this.#socket.read() as Buffer | null;
    if (!bytes) return;
    if (!this.#tls) {
      this.#options.listener.onData(bytes);
      return;
    }
    this.#bytesWithoutText += bytes.length;
    this.#tls.records.push(bytes);
    if (this.#bytesWithoutText > MAX_BYTES_WITHOUT_TEXT) this.close();
  }

  /** This waits for a turn too, so that a storm of connections costs little more than accepting them. */
  #start(): void {
    this.#hasStarted = true;
    this.#socket.on('readable', () => this.#askForTurn());
    if (this.#options.secureContext) this.#startTls(this.#options.secureContext);
  }

  #startTls(secureContext: SecureContext): void {
    const { listener } = this.#options;
    const records = new Duplex({
      read: () => undefined,
      write: (bytes: Buffer, _, done) => void this.#socket.write(bytes, done),
      final: (done) => void this.#socket.end(done),
    });
    const text = new TLSSocket(records, { isServer: true, secureContext, ALPNProtocols: ['http/1.1', 'http/1.0'] });
    this.#tls = { records, text };
    records.on('error', () => this.close());
    for (const event of ['end', 'error', 'close']) text.on(event, () => this.close());
    text.once('secure', () => {
      if (!this.#isClosed) listener.onSecure();
    });
    text.on('data', (bytes: Buffer) => {
      this.#bytesWithoutText = 0;
      if (!this.#isClosed) listener.onData(bytes);
    });
  }
}
