import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { buildConnector as Connectors, Dispatcher } from 'undici';
import buildConnector from 'undici/lib/core/connect.js';
import Client from 'undici/lib/dispatcher/client.js';
import Pool from 'undici/lib/dispatcher/pool.js';
import { type Clock, systemClock, type Timer } from '../util/clock.js';
import { VERSION } from '../util/version.js';
import { ApiError } from './api-error.js';
import type { RequestLimits, StreamClient } from './api.js';
import { type ClusterOptions, KubeconfigError } from './config/types.js';
import { Credentials, type RequestHeaders } from './credentials.js';
import { exchange } from './exchange.js';
import { scopedToNode } from './node-scope.js';
import { TRUST_OPTIONS } from './trust.js';

export { KubeconfigError } from './config/types.js';
export { ApiError } from './api-error.js';

const CONNECT_TIMEOUT_MS = 5000;
const REQUEST_TIMEOUT_MS = 30_000;
const PING_INTERVAL_MS = 2000;
const SILENT_PINGS = 3;

type Request = Dispatcher.DispatchOptions & { headers: RequestHeaders };

/** The few calls that nsprobe makes, over kept-alive connections and each with a deadline. */
export class ApiClient implements StreamClient {
  readonly #clock: Clock;
  readonly #options: ClusterOptions;
  #credentials: Credentials;
  readonly #pool: Pool;

  private constructor(options: ClusterOptions, credentials: Credentials, clock: Clock) {
    this.#clock = clock;
    this.#options = options;
    this.#credentials = credentials;
    // Idle connections go before a write can time out, so a retry never meets one that an outage left dead.
    this.#pool = new Pool(this.server, { connect: this.#connector(false), keepAliveTimeout: 4000 });
  }

  /** Reads the kubeconfig, and rejects with a KubeconfigError. It sends nothing yet. */
  static async connect(options: ClusterOptions, clock: Clock = systemClock): Promise<ApiClient> {
    const credentials = await Credentials.load(options);
    if (options.nodeScopedReads && !options.nodeName) {
      throw new KubeconfigError("--node-scoped-reads needs the node's name: pass --node-name or set NODE_NAME");
    }
    if (options.nodeScopedReads && credentials.isImpersonating) {
      throw new KubeconfigError("--node-scoped-reads impersonates the node: remove as from the kubeconfig's user");
    }
    return new ApiClient(options, credentials, clock);
  }

  get namespace(): string {
    return this.#credentials.namespace;
  }

  /** Undefined for a pod's own service account. */
  get context(): string | undefined {
    return this.#credentials.context;
  }

  get server(): string {
    return this.#credentials.server.origin;
  }

  /** Set if it sees only the pods of this node. */
  get onlyNode(): string | undefined {
    return this.#options.nodeScopedReads ? this.#options.nodeName : undefined;
  }

  async request<T>(method: 'GET' | 'POST' | 'PATCH', path: string, body?: unknown, limits?: RequestLimits): Promise<T> {
    const chunks: Buffer[] = [];
    await this.#send(method, path, body, (request) =>
      exchange(this.#pool, request, {
        clock: this.#clock,
        timeoutMs: REQUEST_TIMEOUT_MS,
        ...limits,
        onData: (chunk) => chunks.push(chunk),
      }),
    );
    return JSON.parse(Buffer.concat(chunks).toString()) as T;
  }

  /**
   * Streams a list or a watch on a connection of its own, until the server ends it or `signal` aborts. HTTP/2 pings tell a
   * quiet connection from a dead one within seconds, and are not API requests.
   */
  stream(path: string, receive: (chunk: Buffer) => void, signal: AbortSignal, onOpen?: () => void): Promise<void> {
    return this.#send('GET', path, undefined, (request) => this.#stream(request, receive, signal, onOpen));
  }

  async close(): Promise<void> {
    await this.#pool.destroy();
  }

  /** A token may be revoked before it expires: after a 401 it is fetched anew, and tried if it changed. */
  async #send(method: string, path: string, body: unknown, send: (request: Request) => Promise<void>): Promise<void> {
    const request = await this.#build(method, path, body);
    try {
      await send(request);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 401)) throw error;
      const reread = await Credentials.load({ ...this.#options, context: this.context });
      // The context may name another cluster by now, whose token must not come to this one.
      if (reread.server.href === this.#credentials.server.href) this.#credentials = reread;
      const again = await this.#build(method, path, body);
      if (again.headers['Authorization'] === request.headers['Authorization']) throw error;
      await send(again);
    }
  }

  async #stream(
    request: Request,
    receive: (chunk: Buffer) => void,
    signal: AbortSignal,
    onOpen?: () => void,
  ): Promise<void> {
    signal.throwIfAborted();
    let socket: Socket | undefined;
    const client = new Client(this.server, {
      connect: this.#connector(true, (connected) => (socket = connected)),
      allowH2: true,
      pingInterval: PING_INTERVAL_MS,
    });
    let fail: (error: Error) => void;
    const failed = new Promise<never>((_, reject) => (fail = reject));
    const abort = (): void => fail(new Error('aborted'));
    const pulse = watchPulse(
      this.#clock,
      () => socket,
      () => fail(new Error('the API server went silent')),
    );
    const onData = (chunk: Buffer): void => {
      if (!signal.aborted) receive(chunk);
    };
    const receiver = { clock: this.#clock, onData, onOpen };
    signal.addEventListener('abort', abort);
    try {
      await Promise.race([failed, exchange(client, { ...request, bodyTimeout: 0 }, receiver)]);
    } finally {
      signal.removeEventListener('abort', abort);
      pulse.cancel();
      void client.destroy();
      socket?.destroy();
    }
  }

  async #build(method: string, wanted: string, body: unknown): Promise<Request> {
    const scoped = this.onlyNode && method === 'GET' ? scopedToNode(this.onlyNode, wanted) : undefined;
    const path = scoped?.path ?? wanted;
    const headers = { ...(await this.#credentials.headers()), ...scoped?.headers };
    headers['Accept'] = 'application/json';
    headers['User-Agent'] = `nsprobe/${VERSION}`;
    const request = { method, headers, path: this.#credentials.server.pathname.replace(/\/$/, '') + path };
    if (body === undefined) return request;
    headers['Content-Type'] = method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json';
    return { ...request, body: JSON.stringify(body) };
  }

  #connector(allowH2: boolean, onSocket?: (socket: Socket) => void): Connectors.connector {
    return (options, callback) => {
      const done: Connectors.Callback = (...result) => {
        if (!result[0]) onSocket?.(result[1]);
        callback(...result);
      };
      this.#connect(options, allowH2, done).catch((error: unknown) => callback(error as Error, null));
    };
  }

  async #connect(options: Connectors.Options, allowH2: boolean, done: Connectors.Callback): Promise<void> {
    const tls = await this.#credentials.tls();
    const httpSocket = await this.#credentials.tunnel?.(CONNECT_TIMEOUT_MS);
    if (httpSocket && options.protocol === 'http:') {
      done(null, httpSocket);
      return;
    }
    const connect = buildConnector({
      ...tls,
      ...TRUST_OPTIONS,
      allowH2,
      timeout: CONNECT_TIMEOUT_MS,
      maxCachedSessions: 0,
    });
    connect({ ...options, httpSocket, ...(tls.servername && { servername: tls.servername }) }, done);
  }
}

/** Calls `onDead` when an HTTP/2 connection has left several pings in a row unanswered. */
function watchPulse(clock: Clock, currentSocket: () => Socket | undefined, onDead: () => void): Timer {
  let bytesRead = 0;
  let silentPings = 0;
  const check = (): void => {
    const socket = currentSocket() as TLSSocket | undefined;
    silentPings = (socket?.bytesRead ?? 0) === bytesRead ? silentPings + 1 : 0;
    bytesRead = socket?.bytesRead ?? 0;
    if (socket?.alpnProtocol === 'h2' && silentPings >= SILENT_PINGS) onDead();
    else timer = clock.after(PING_INTERVAL_MS, check);
  };
  let timer = clock.after(PING_INTERVAL_MS, check);
  return { cancel: () => timer.cancel() };
}
