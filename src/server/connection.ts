import type { Socket } from 'node:net';
import type { SecureContext } from 'node:tls';
import type { Clock, Timer } from '../util/clock.js';
import type { Release } from '../util/semaphore.js';
import type { BodyGarbage } from './body-garbage.js';
import type { Claim, FairPool } from './fair-pool.js';
import type { FairTurns } from './fair-turns.js';
import { cannotBeginHead, END_OF_HEAD, parseRequestHead, type RequestHead, responseHead } from './heads.js';
import { MAX_HEAD_BYTES, type ServerLimits, SMALL_MESSAGE_BYTES } from './limits.js';
import type { Answer, Route } from './route.js';
import { Wire } from './wire.js';

/** A client such as `nc` ends its side right after its request. This is long enough to see that it has. */
const CLIENT_END_MS = 50;
/** For the kernel to deliver an answer to such a client, which cannot show that it has read it. */
const LINGER_MS = 1000;
const NOT_HTTP: Answer = [400, 'the request is not HTTP/1, whose lines end in CRLF\n'];

/** What all of a server's connections share. */
export interface ServerParts {
  readonly routes: ReadonlyMap<string, Route>;
  readonly limits: ServerLimits;
  readonly clock: Clock;
  readonly turns: FairTurns;
  /** Small bodies have a pool of their own, so that an address's large ones cannot crowd them out. */
  readonly pools: Readonly<Record<'connections' | 'smallBodies' | 'largeBodies' | 'largeAnswers', FairPool>>;
  readonly garbage: BodyGarbage;
  readonly secureContext: () => SecureContext | undefined;
  readonly onError: (error: unknown) => void;
}

interface Accepted {
  readonly head: RequestHead;
  readonly route: Route;
  readonly began: number;
}

type State =
  | { readonly name: 'head'; text: string }
  | { readonly name: 'waiting for room'; readonly request: Accepted; readonly early: Buffer[] }
  | { readonly name: 'body'; readonly request: Accepted; readonly body: Buffer; filled: number }
  | { readonly name: 'answering' | 'ending' | 'closed' };

/** One client's connection. It holds one request at a time, and reads no further until that is answered. */
export class Connection {
  readonly #parts: ServerParts;
  readonly #source: string;
  readonly #wire: Wire;
  readonly #place: Claim;
  #state: State = { name: 'head', text: '' };
  #deadline: Timer | undefined;
  #releaseMemory: Release | undefined;
  #endsAfterAnswer = false;
  #hasClientEnded = false;

  constructor(socket: Socket, source: string, parts: ServerParts, onClosed: () => void) {
    this.#parts = parts;
    this.#source = source;
    this.#place = this.#claimOf(1);
    const releasePlace = parts.pools.connections.seize(this.#place);
    this.#wire = new Wire(socket, {
      source,
      turns: parts.turns,
      secureContext: parts.secureContext(),
      listener: {
        onSecure: () => this.#awaitRequest(),
        onData: (bytes) => this.#receive(bytes),
        onEnd: () => this.#noteClientEnd(),
        onClosed: () => {
          this.#dropRequest();
          this.#state = { name: 'closed' };
          this.#deadline?.cancel();
          releasePlace();
          onClosed();
        },
      },
    });
    this.#setDeadline(parts.limits.requestMs, () => this.#wire.close());
  }

  /** Closes it now if it is idle, or else after its answer. */
  finish(): void {
    this.#endsAfterAnswer = true;
    if (this.#state.name === 'head' && this.#state.text === '') this.#wire.close();
  }

  #awaitRequest(): void {
    this.#state = { name: 'head', text: '' };
    this.#setDeadline(this.#parts.limits.idleMs, () => this.#end());
    this.#wire.resume();
  }

  #noteClientEnd(): void {
    this.#hasClientEnded = true;
    if ('request' in this.#state) this.#wire.close();
    else if (this.#state.name !== 'answering') this.#end();
  }

  #receive(bytes: Buffer): void {
    const state = this.#state;
    if (state.name === 'head') this.#receiveHead(state, bytes);
    else if (state.name === 'waiting for room') state.early.push(bytes);
    else if (state.name === 'body') this.#receiveBody(state, bytes);
    // The client is pipelining. It must ask again on another connection, as HTTP allows.
    else this.#endsAfterAnswer = true;
  }

  #receiveHead(state: State & { name: 'head' }, bytes: Buffer): void {
    const earlierLength = state.text.length;
    if (earlierLength === 0) {
      this.#parts.pools.connections.renew(this.#place);
      this.#setDeadline(this.#parts.limits.requestMs, () => this.#timeOut());
    }
    state.text += bytes.toString('latin1', 0, MAX_HEAD_BYTES - earlierLength);
    const end = state.text.indexOf(END_OF_HEAD, earlierLength - END_OF_HEAD.length);
    if (end !== -1) this.#begin(state.text.slice(0, end), bytes.subarray(end + END_OF_HEAD.length - earlierLength));
    else if (cannotBeginHead(state.text)) this.#send(NOT_HTTP);
    else if (state.text.length === MAX_HEAD_BYTES) this.#send([431, `the head is over ${MAX_HEAD_BYTES} bytes\n`]);
  }

  #begin(headText: string, rest: Buffer): void {
    const head = parseRequestHead(headText);
    const route = head && this.#parts.routes.get(head.path);
    if (!head) {
      this.#send(NOT_HTTP);
    } else if (!route) {
      this.#send([404, 'not found\n'], head);
    } else if (route.method !== (head.method === 'HEAD' ? 'GET' : head.method)) {
      this.#send([405, `use ${route.method}\n`], head, { Allow: route.method === 'GET' ? 'GET, HEAD' : 'POST' });
    } else {
      this.#beginBody({ head, route, began: this.#parts.clock.now() }, rest);
    }
  }

  #beginBody(request: Accepted, rest: Buffer): void {
    const { bodyBytes } = request.head;
    const { maxBodyBytes = 0 } = request.route;
    if (bodyBytes === undefined) this.#refuse(request, [411, 'send a Content-Length\n']);
    else if (bodyBytes > maxBodyBytes) this.#refuse(request, [413, `the body is over ${maxBodyBytes} bytes\n`]);
    // A body that came with its head is in memory already.
    else if (rest.length >= bodyBytes) this.#readBody(request, bodyBytes, [rest]);
    else this.#waitForRoom(request, bodyBytes, [rest]);
  }

  #waitForRoom(request: Accepted, bodyBytes: number, early: Buffer[]): void {
    const { smallBodies, largeBodies } = this.#parts.pools;
    this.#state = { name: 'waiting for room', request, early };
    this.#wire.pause();
    const pool = bodyBytes > SMALL_MESSAGE_BYTES ? largeBodies : smallBodies;
    this.#releaseMemory = pool.request(this.#claimOf(bodyBytes), () => {
      if (request.head.expectsContinue) this.#wire.write([responseHead(100)]);
      this.#wire.resume();
      this.#readBody(request, bodyBytes, early);
    });
  }

  #readBody(request: Accepted, bodyBytes: number, early: Buffer[]): void {
    // One buffer, since a list of the pieces could cost a hundred times their length.
    this.#state = { name: 'body', request, body: Buffer.allocUnsafe(bodyBytes), filled: 0 };
    for (const bytes of early) this.#receive(bytes);
  }

  #receiveBody(state: State & { name: 'body' }, bytes: Buffer): void {
    const copied = bytes.copy(state.body, state.filled);
    state.filled += copied;
    if (state.body.length > SMALL_MESSAGE_BYTES) this.#parts.garbage.add(copied);
    if (copied < bytes.length) this.#endsAfterAnswer = true;
    if (state.filled === state.body.length) void this.#answer(state.request, state.body);
  }

  async #answer({ head, route, began }: Accepted, body: Buffer): Promise<void> {
    this.#state = { name: 'answering' };
    this.#wire.pause();
    this.#deadline?.cancel();
    try {
      this.#send(await route.answer({ body, began }), head);
    } catch (error) {
      this.#parts.onError(error);
      this.#send([500, 'internal error: see the log\n'], head);
    }
  }

  #timeOut(): void {
    const isWaiting = this.#state.name === 'waiting for room';
    this.#send(isWaiting ? [503, 'too many large requests at once\n'] : [408, 'the request took too long to arrive\n']);
  }

  #refuse({ head, route, began }: Accepted, answer: Answer): void {
    route.onRefused?.(began);
    this.#send(answer, head);
  }

  #send([status, body, type = 'text/plain']: Answer, head?: RequestHead, fields: Record<string, string> = {}): void {
    if (this.#state.name === 'closed') return;
    this.#dropRequest();
    this.#state = { name: 'answering' };
    this.#wire.pause();
    this.#setDeadline(this.#parts.limits.requestMs, () => this.#wire.close());

    const length = Buffer.byteLength(body);
    const isLarge = length > SMALL_MESSAGE_BYTES;
    // It may sit unread in the kernel. Only the connection's end shows that it is gone, so it counts until then.
    if (isLarge) this.#releaseMemory = this.#parts.pools.largeAnswers.seize(this.#claimOf(length));
    if (isLarge || status !== 200 || !head?.keepsAlive) this.#endsAfterAnswer = true;
    const headText = responseHead(status, {
      ...fields,
      'Content-Type': type,
      'Content-Length': length,
      Connection: this.#endsAfterAnswer ? 'close' : 'keep-alive',
    });
    this.#wire.write(head?.method === 'HEAD' ? [headText] : [headText, body], () => {
      if (this.#endsAfterAnswer || this.#hasClientEnded) this.#end();
      else this.#awaitRequest();
    });
  }

  /** Leaves the client time to read its answer and hang up. What it still sends is thrown away. */
  #end(): void {
    this.#state = { name: 'ending' };
    if (this.#hasClientEnded) {
      this.#setDeadline(LINGER_MS, () => this.#wire.close());
      return;
    }
    this.#setDeadline(CLIENT_END_MS, () => {
      this.#setDeadline(this.#parts.limits.requestMs, () => this.#wire.close());
      this.#wire.end();
    });
    this.#wire.resume();
  }

  #dropRequest(): void {
    if ('request' in this.#state) this.#state.request.route.onRefused?.(this.#state.request.began);
    this.#releaseMemory?.();
    this.#releaseMemory = undefined;
  }

  #claimOf(amount: number): Claim {
    return { source: this.#source, amount, onEvicted: () => this.#wire.close() };
  }

  #setDeadline(ms: number, onPassed: () => void): void {
    this.#deadline?.cancel();
    this.#deadline = this.#parts.clock.after(ms, onPassed);
  }
}
