import {
  type AcceptQueue,
  ConnectError,
  type PodStream,
  type StreamListener,
  type StreamRequest,
} from '../net/pod-transport.js';
import type { SecondLook } from './second-look.js';
import {
  BrokenProtocol,
  costOf,
  type Frame,
  FROM_HELPER,
  MAX_TIMEOUT_MS,
  NO_PAYLOAD,
  OPEN_FLAG,
  PEER,
  RECEIVE_WINDOW,
  SEND_WINDOW,
  TO_HELPER,
} from './frames.js';
import { streamError } from './helper-errors.js';

/** What a stream needs of its helper. */
export interface StreamHost {
  readonly pid: number;
  readonly secondLook: SecondLook;
  send(frame: Frame<Uint8Array>): void;
  /** No more frames are to come for it. */
  forget(stream: HelperStream): void;
}

/** One connection that a helper holds. It throws a BrokenProtocol at any frame that is out of place. */
export class HelperStream implements PodStream {
  readonly id: number;
  readonly timeoutMs: number;
  appMs = 0;
  heldUpMs = 0;
  acceptQueue: AcceptQueue | undefined;
  /** When its last frame was written. Infinity while the helper owes it no answer. */
  sentAt = Infinity;
  readonly #host: StreamHost;
  readonly #request: StreamRequest;
  readonly #openedAt = performance.now();
  /** Undefined once it has been closed, or has told its end. */
  #listener: StreamListener | undefined;
  /** `checking` is while /proc decides whether NAT sent the connection elsewhere. */
  #state: 'connecting' | 'checking' | 'connected' = 'connecting';
  #isHeld = true;
  #framesSent = 0;
  #sendRoom = SEND_WINDOW;
  readonly #unsent: Uint8Array[] = [];
  #wantsFinish = false;
  /** What has been read since the last credit. */
  #readCost = 0;

  constructor(id: number, host: StreamHost, request: StreamRequest, listener: StreamListener) {
    this.id = id;
    this.timeoutMs = Math.min(Math.max(Math.ceil(request.timeoutMs), 1), MAX_TIMEOUT_MS);
    this.#host = host;
    this.#request = request;
    this.#listener = listener;
  }

  open(): void {
    const { endpoint, purpose, hearsConnectAtOnce } = this.#request;
    const tellsConnect = purpose === 'send' || hearsConnectAtOnce === true;
    const flags = purpose === 'knock' ? OPEN_FLAG.onlyKnock : tellsConnect ? OPEN_FLAG.tellConnect : 0;
    this.#send(TO_HELPER.open, Buffer.from(endpoint.address, 'latin1'), this.timeoutMs, endpoint.port, flags);
  }

  /** In place of `open`. `what` is one of READABLE. */
  openFile(what: number, path: string): void {
    this.#send(TO_HELPER.read, Buffer.from(path), this.timeoutMs, 0, what);
  }

  write(bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    // The helper counts this wait only once the bytes reach it, and the app may hang up before that.
    if (this.#state === 'connected') this.#noteWait(performance.now() - this.#openedAt - this.appMs);
    this.#unsent.push(bytes);
    this.#sendUnsent();
  }

  finish(): void {
    this.#wantsFinish = true;
    this.#sendUnsent();
  }

  close(): void {
    this.#send(TO_HELPER.close);
    this.#letGo();
    this.#listener = undefined;
  }

  fail(error: Error): void {
    const listener = this.#listener;
    this.close();
    listener?.onError(error);
  }

  receive(frame: Frame): void {
    if (this.#state === 'checking') throw new BrokenProtocol('a stream went on before it was told to');
    if (frame.type === FROM_HELPER.queue) {
      this.acceptQueue = { waiting: frame.first, backlog: frame.second, wasConnected: false };
      return;
    }
    if (frame.type !== FROM_HELPER.taken && frame.type !== FROM_HELPER.timedOut) this.appMs = frame.first;
    switch (frame.type) {
      case FROM_HELPER.data:
        this.#onData(frame);
        break;
      case FROM_HELPER.end:
        this.#onEnd(frame);
        break;
      case FROM_HELPER.connected:
        this.#onConnected(frame);
        break;
      case FROM_HELPER.failed:
        this.#onFailed(streamError(frame));
        break;
      case FROM_HELPER.taken:
        this.#onTaken(frame.second);
        break;
      case FROM_HELPER.timedOut:
        this.#onTimedOut(frame.second);
        break;
      default:
        throw new BrokenProtocol('a frame is of an unknown type');
    }
  }

  #onData(frame: Frame): void {
    const { payload, second: waitedMs } = frame;
    if (payload.length === 0 || this.#readCost + payload.length > RECEIVE_WINDOW) {
      throw new BrokenProtocol("a stream's bytes are beyond its credit");
    }
    this.#readCost += costOf(frame);
    this.#noteWait(waitedMs);
    this.#noteConnected();
    this.#listener?.onData(payload);
    if (this.#readCost < RECEIVE_WINDOW / 2) return;
    this.#send(TO_HELPER.credit, NO_PAYLOAD, this.#readCost);
    this.#readCost = 0;
  }

  #onEnd({ second: waitedMs }: Frame): void {
    this.#letGo();
    this.#noteWait(waitedMs);
    this.#noteConnected();
    this.#listener?.onEnd();
    this.#listener = undefined;
  }

  #onConnected({ detail: peer, second: localPort }: Frame): void {
    if (this.#state !== 'connecting') throw new BrokenProtocol('a stream connected twice');
    const { endpoint, purpose } = this.#request;
    if (purpose === 'knock') this.#letGo();
    if (peer === PEER.found) {
      this.#noteConnected();
      return;
    }
    this.#state = 'checking';
    this.sentAt = Infinity;
    const hasListener = peer === PEER.onlyListener;
    this.#host.secondLook
      .refuseIfDiverted(this.#host.pid, endpoint, hasListener, purpose === 'exchange' ? localPort : undefined)
      .then(
        () => {
          this.#send(TO_HELPER.proceed);
          this.#noteConnected();
        },
        (error: unknown) => this.fail(error as Error),
      );
  }

  #onFailed(error: Error): void {
    if (this.#state !== 'connecting') throw new BrokenProtocol('a connect failed after it was made');
    this.#letGo();
    const code = error instanceof ConnectError ? error.code : '';
    const { endpoint, purpose } = this.#request;
    // These come only after the handshake, which is all that a knock asks for.
    if (purpose === 'knock' && (code === 'ECONNRESET' || code === 'EPIPE')) this.#noteConnected();
    else if (code !== 'EADDRNOTAVAIL') this.fail(error);
    else {
      this.#host.secondLook.refuseIfOutOfPorts(this.#host.pid, endpoint).then(
        () => this.fail(error),
        (cause: unknown) => this.fail(cause as Error),
      );
    }
  }

  #onTaken(count: number): void {
    this.#sendRoom += count;
    // A few bytes at a time would have the agent send a frame for each.
    if (count < SEND_WINDOW / 2 || this.#sendRoom > SEND_WINDOW) throw new BrokenProtocol('the wrong bytes were taken');
    this.#sendUnsent();
  }

  #onTimedOut(framesHeard: number): void {
    this.acceptQueue &&= { ...this.acceptQueue, wasConnected: true };
    this.#noteConnected();
    // The last bytes may still be on their way up through TLS, and may call for an answer that the app is waiting for.
    const lastLook = (): void => {
      if (framesHeard !== this.#framesSent) return;
      this.sentAt = Infinity;
      this.appMs = this.timeoutMs;
      this.#listener?.onTimeout();
    };
    setImmediate(() => setImmediate(lastLook));
  }

  #noteConnected(): void {
    if (this.#state === 'connected') return;
    this.#state = 'connected';
    this.#listener?.onConnected();
  }

  #noteWait(ms: number): void {
    this.heldUpMs = Math.max(this.heldUpMs, ms);
  }

  #sendUnsent(): void {
    for (let bytes = this.#unsent[0]; bytes && this.#sendRoom > 0; bytes = this.#unsent[0]) {
      const fits = bytes.length <= this.#sendRoom;
      const piece = fits ? bytes : bytes.subarray(0, this.#sendRoom);
      if (fits) this.#unsent.shift();
      else this.#unsent[0] = bytes.subarray(piece.length);
      this.#sendRoom -= piece.length;
      this.#send(TO_HELPER.send, piece);
    }
    if (!this.#wantsFinish || this.#unsent.length > 0) return;
    this.#wantsFinish = false;
    this.#send(TO_HELPER.finish);
  }

  #send(type: number, payload: Uint8Array = NO_PAYLOAD, first = 0, second = 0, detail = 0): void {
    if (!this.#isHeld) return;
    this.#framesSent++;
    this.sentAt = Infinity;
    this.#host.send({ type, detail, stream: this.id, first, second, payload });
  }

  /** The helper no longer has the connection. */
  #letGo(): void {
    this.#isHeld = false;
    this.#host.forget(this);
  }
}
