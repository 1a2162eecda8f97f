import type { Connection, Reader } from '../net/connection.js';
import { Failure, OverBudget } from '../net/failure.js';
import type { AcceptQueue, Endpoint, PodStream, Purpose, StreamListener } from '../net/pod-transport.js';
import { explainConnect, isRefusal, meansNoFallback } from './connect-failure.js';
import type { AttemptContext, Target } from './types.js';

/** Room for a TLS handshake, the largest head and a body, with their framing. */
export const CONNECTION_LIMIT = 512 * 1024;
/** What opening and closing a connection costs the agent and its helper, where it cannot be measured. */
const CONNECT_CPU_MS = 0.3;
/** What the two spend on a read before the reader is called. */
const READ_CPU_MS = 0.02;
const LINGER_BYTES = 64 * 1024;

/** What a connection knows of its attempt. */
export interface ConnectionPlan {
  readonly target: Target;
  readonly port: number;
  readonly purpose: Purpose;
  readonly timeoutMs: number;
  /** The app has accepted an earlier connection of this attempt. */
  readonly hasReachedApp: boolean;
}

interface Waiter {
  /** Undefined for one that waits only for the connect. */
  readonly reader: Reader | undefined;
  resolve(): void;
  reject(error: unknown): void;
}

/**
 * A connection to a pod, which can be written to at once: a connect that fails makes the read fail. It bounds what the
 * pod can send, and reports what that costs.
 */
export class PodConnection implements Connection, StreamListener {
  /** Where it went, or where it failed. */
  endpoint: Endpoint;
  isConnected = false;
  /** The app's time up to the last thing that was waited for. A close that came after the reply is no part of it. */
  appMs = 0;
  /** Completes "timed out waiting for". */
  waitingFor = 'a reply';
  readonly #plan: ConnectionPlan;
  readonly #context: AttemptContext;
  #stream: PodStream;
  /** What it has written, while it may have to go to the fallback address. */
  #written: Uint8Array[] | undefined;
  /** The first address's, once the fallback is being tried. */
  #refusal: { error: Error; endpoint: Endpoint } | undefined;
  #waiter: Waiter | undefined;
  /** What came between two reads. */
  readonly #unread: Buffer[] = [];
  #hasEnded = false;
  #interruption: { error: unknown } | undefined;
  #bytesRead = 0;

  constructor(plan: ConnectionPlan, context: AttemptContext) {
    this.#plan = plan;
    this.#context = context;
    this.endpoint = { address: plan.target.address, port: plan.port };
    if (plan.target.fallbackAddress !== undefined) this.#written = [];
    this.#stream = this.#open();
  }

  get heldUpMs(): number {
    return this.#stream.heldUpMs;
  }

  get acceptQueue(): AcceptQueue | undefined {
    return this.#stream.acceptQueue;
  }

  write(bytes: Uint8Array): void {
    this.#written?.push(bytes);
    this.#stream.write(bytes);
    if (!this.#context.meter.addBytes(bytes.length)) this.interrupt(new OverBudget());
  }

  read(reader: Reader): Promise<void> {
    return this.#wait(reader);
  }

  /** An exchange may not hear of this before the reply. */
  connected(): Promise<void> {
    return this.#wait(undefined);
  }

  /** Closing over unread bytes would reset the connection, so this sends FIN and drains what the app still says. */
  hangUp(): Promise<void> {
    this.#stream.finish();
    return this.read({ onData: () => this.#bytesRead <= LINGER_BYTES, onEnd: () => undefined }).catch(() => undefined);
  }

  /** Makes the read reject with `error`, now or when it begins. */
  interrupt(error: unknown): void {
    this.#interruption ??= { error };
    this.#deliver();
  }

  close(): void {
    this.#stream.close();
  }

  onConnected(): void {
    this.isConnected = true;
    this.#written = undefined;
    this.#deliver();
  }

  onData(chunk: Buffer): void {
    this.#bytesRead += chunk.length;
    if (this.#bytesRead > CONNECTION_LIMIT) {
      this.interrupt(new Failure('the server sent over 512 KiB without completing a reply'));
      this.close();
      return;
    }
    this.#unread.push(chunk);
    this.#deliver();
  }

  onEnd(): void {
    this.#hasEnded = true;
    this.#deliver();
  }

  onTimeout(): void {
    this.interrupt(new Failure(`timed out waiting for ${this.waitingFor}`, 'timeout'));
  }

  onError(error: Error): void {
    const { target, port, hasReachedApp } = this.#plan;
    const written = this.#written;
    if (written && target.fallbackAddress !== undefined && isRefusal(error)) {
      this.#written = undefined;
      this.#refusal = { error, endpoint: this.endpoint };
      this.endpoint = { address: target.fallbackAddress, port };
      this.#stream = this.#open(this.#stream.appMs);
      for (const bytes of written) this.#stream.write(bytes);
      return;
    }
    const refusal = meansNoFallback(error) ? this.#refusal : undefined;
    if (refusal) this.endpoint = refusal.endpoint;
    this.interrupt(explainConnect(refusal?.error ?? error, hasReachedApp));
  }

  #open(usedMs = 0): PodStream {
    const { purpose, timeoutMs } = this.#plan;
    const { meter, transport } = this.#context;
    meter.addCpu(CONNECT_CPU_MS);
    return transport.open({ endpoint: this.endpoint, purpose, timeoutMs: timeoutMs - usedMs }, this);
  }

  #wait(reader: Reader | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiter = { reader, resolve, reject };
      this.#deliver();
    });
  }

  #deliver(): void {
    const waiter = this.#waiter;
    if (!waiter) return;
    this.appMs = this.#stream.appMs;
    // A reader may write, which may interrupt it.
    this.#waiter = undefined;
    try {
      if (this.#satisfies(waiter.reader)) waiter.resolve();
      else this.#waiter = waiter;
    } catch (error) {
      waiter.reject(error);
    }
  }

  #satisfies(reader: Reader | undefined): boolean {
    for (;;) {
      if (this.#interruption) throw this.#interruption.error;
      if (!reader) return this.isConnected;
      const chunk = this.#unread.shift();
      if (!chunk) break;
      if (!this.#feed(reader, chunk)) return true;
    }
    if (!this.#hasEnded) return false;
    this.#context.onHandling?.();
    reader.onEnd();
    return true;
  }

  /** Returns whether to read on. */
  #feed(reader: Reader, chunk: Buffer): boolean {
    const { clock, meter, onHandling } = this.#context;
    onHandling?.();
    const cpuBefore = clock.cpuMs();
    try {
      if (!reader.onData(chunk)) return false;
    } finally {
      meter.addCpu(clock.cpuMs() - cpuBefore + READ_CPU_MS);
    }
    if (!meter.addBytes(chunk.length)) throw new OverBudget();
    return true;
  }
}
