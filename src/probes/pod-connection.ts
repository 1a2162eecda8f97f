import type { Socket } from 'node:net';
import { type Reader, StreamConnection } from '../net/connection.js';
import { Failure, OverBudget } from '../net/failure.js';
import type { Clock } from '../util/clock.js';
import type { Deadline } from './deadline.js';
import type { AttemptContext, CostMeter } from './types.js';

/** Room for a TLS handshake, the largest head and a body, with their framing. */
export const CONNECTION_LIMIT = 512 * 1024;
/** A server that has sent this much at once may have filled the socket's buffer, and be waiting for the agent. */
const FULL_READ_BYTES = 8 * 1024;
/** What Node.js spends on a read before the reader is called, where it cannot be measured. */
const READ_CPU_MS = 0.02;
const LINGER_BYTES = 64 * 1024;

/** A connection to a pod. It bounds what the pod can send, and reports what that costs. */
export class PodConnection extends StreamConnection {
  readonly #socket: Socket;
  readonly #deadline: Deadline;
  readonly #clock: Clock;
  readonly #meter: CostMeter;
  readonly #onHandling: AttemptContext['onHandling'];
  #bytesRead = 0;
  #hasWritten = false;

  constructor(socket: Socket, deadline: Deadline, { clock, meter, onHandling }: AttemptContext) {
    super(socket);
    this.#socket = socket;
    this.#deadline = deadline;
    this.#clock = clock;
    this.#meter = meter;
    this.#onHandling = onHandling;
  }

  override write(bytes: Uint8Array): void {
    // Nagle's algorithm would hold a second small write back, and most connections have only one.
    if (this.#hasWritten) this.#socket.setNoDelay();
    this.#hasWritten = true;
    super.write(bytes);
    this.#deadline.allowForStalls();
    if (!this.#meter.addBytes(bytes.length)) this.interrupt(new OverBudget());
  }

  override read(reader: Reader): Promise<void> {
    const onEnd = (): void => {
      this.#onHandling?.();
      reader.onEnd();
    };
    return super.read({ onData: (chunk) => this.#meterRead(reader, chunk), onEnd });
  }

  /** Closing over unread bytes would reset the connection, so this sends FIN and drains what the app still says. */
  async hangUp(): Promise<void> {
    const socket = this.#socket;
    if (socket.destroyed) return;
    socket.on('data', () => {
      if (socket.bytesRead > LINGER_BYTES) socket.destroy();
    });
    await new Promise((resolve) => socket.once('close', resolve).end());
  }

  #meterRead(reader: Reader, chunk: Buffer): boolean {
    this.#onHandling?.();
    this.#bytesRead += chunk.length;
    if (this.#bytesRead > CONNECTION_LIMIT)
      throw new Failure('the server sent over 512 KiB without completing a reply');
    const cpuBefore = this.#clock.cpuMs();
    try {
      if (!reader.onData(chunk)) return false;
    } finally {
      this.#meter.addCpu(this.#clock.cpuMs() - cpuBefore + READ_CPU_MS);
    }
    if (chunk.length >= FULL_READ_BYTES) this.#deadline.allowForStalls();
    if (!this.#meter.addBytes(chunk.length)) throw new OverBudget();
    return true;
  }
}
