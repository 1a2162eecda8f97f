import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import type { buildConnector as Connectors, Dispatcher } from 'undici';
import buildConnector from 'undici/lib/core/connect.js';
import Client from 'undici/lib/dispatcher/client.js';
import Pool from 'undici/lib/dispatcher/pool.js';
import { VERSION } from '../version.js';
import { type ClusterOptions, Credentials } from './credentials.js';
import { ApiError, exchange, type Limits } from './exchange.js';

export { KubeconfigError } from './credentials.js';
export { ApiError } from './exchange.js';

const CONNECT_TIMEOUT_MS = 5000;
const REQUEST_TIMEOUT_MS = 30_000;
const PING_INTERVAL_MS = 2000;
const SILENT_PINGS = 3;
/** The API server sends a bookmark about once a minute. */
const WATCH_SILENCE_MS = 90_000;

type Request = Dispatcher.DispatchOptions & { headers: Record<string, string> };

/** The few calls that nsprobe makes, over kept-alive connections and each with a deadline. */
export class ApiClient {
  readonly #options: ClusterOptions;
  #credentials: Credentials;
  readonly #pool: Pool;

  private constructor(options: ClusterOptions) {
    this.#options = options;
    this.#credentials = new Credentials(options);
    // Idle connections go before a write can time out, so a retry never meets one that an outage left dead.
    this.#pool = new Pool(this.server, { connect: this.#connector(false), keepAliveTimeout: 4000 });
  }

  /** Reads the kubeconfig, and rejects with a KubeconfigError. It sends nothing yet. */
  static connect(options: ClusterOptions): Promise<ApiClient> {
    return Promise.resolve().then(() => new ApiClient(options));
  }

  get namespace(): string {
    return this.#credentials.namespace;
  }

  get server(): string {
    return this.#credentials.server.origin;
  }

  /** A PATCH is a strategic merge patch. Any status outside 200-299 is an ApiError. */
  async request<T>(method: 'GET' | 'POST' | 'PATCH', path: string, body?: unknown, limits?: Limits): Promise<T> {
    const chunks: Buffer[] = [];
    await this.#send(method, path, body, (request) =>
      exchange(this.#pool, request, {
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
  stream(path: string, receive: (chunk: Buffer) => unknown, signal: AbortSignal): Promise<void> {
    return this.#send('GET', path, undefined, (request) => this.#stream(request, receive, signal));
  }

  async close(): Promise<void> {
    await this.#pool.destroy();
  }

  /** A token is cached for a minute, and may be revoked sooner: after a 401 it is read anew, and tried if it changed. */
  async #send(method: string, path: string, body: unknown, send: (request: Request) => Promise<void>): Promise<void> {
    const request = await this.#build(method, path, body);
    try {
      await send(request);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 401)) throw error;
      const reread = new Credentials(this.#options);
      // The kubeconfig may name another cluster by now, whose token must not come to this one.
      if (reread.server.href === this.#credentials.server.href) this.#credentials = reread;
      const again = await this.#build(method, path, body);
      if (again.headers['Authorization'] === request.headers['Authorization']) throw error;
      await send(again);
    }
  }

  async #stream(request: Request, receive: (chunk: Buffer) => unknown, signal: AbortSignal): Promise<void> {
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
    let bytesRead = 0;
    let silentPings = 0;
    const pulse = setInterval(() => {
      silentPings = (socket?.bytesRead ?? 0) === bytesRead ? silentPings + 1 : 0;
      bytesRead = socket?.bytesRead ?? 0;
      const pinged = (socket as TLSSocket | undefined)?.alpnProtocol === 'h2';
      if (pinged && silentPings >= SILENT_PINGS) fail(new Error('the API server went silent'));
    }, PING_INTERVAL_MS);
    const silence = setTimeout(() => fail(new Error('the API server sent nothing for 90 s')), WATCH_SILENCE_MS);
    signal.addEventListener('abort', abort);
    try {
      const onData = (chunk: Buffer): void => {
        silence.refresh();
        receive(chunk);
      };
      await Promise.race([failed, exchange(client, { ...request, bodyTimeout: 0 }, { onData })]);
    } finally {
      signal.removeEventListener('abort', abort);
      clearInterval(pulse);
      clearTimeout(silence);
      void client.destroy();
      socket?.destroy();
    }
  }

  async #build(method: string, path: string, body: unknown): Promise<Request> {
    const { headers } = await this.#credentials.current();
    headers['Accept'] = 'application/json';
    headers['User-Agent'] = `nsprobe/${VERSION}`;
    const request = { method, headers, path: this.#credentials.server.pathname.replace(/\/$/, '') + path };
    if (body === undefined) return request;
    headers['Content-Type'] = method === 'PATCH' ? 'application/strategic-merge-patch+json' : 'application/json';
    return { ...request, body: JSON.stringify(body) };
  }

  #connector(allowH2: boolean, onSocket?: (socket: Socket) => void): Connectors.connector {
    return (options, callback) => {
      this.#credentials
        .current()
        .then(({ tls }) => {
          const connect = buildConnector({ ...tls, allowH2, timeout: CONNECT_TIMEOUT_MS, maxCachedSessions: 0 });
          connect(tls.servername ? { ...options, servername: tls.servername } : options, (...result) => {
            if (!result[0]) onSocket?.(result[1]);
            callback(...result);
          });
        })
        .catch((error: unknown) => callback(error as Error, null));
    };
  }
}
