import { once } from 'node:events';
import * as http2 from 'node:http2';
import { type AddressInfo, connect, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { cluster } from '../cluster/index.js';
import { NODE_IPV4 } from '../cluster/node/addresses.js';
import { listenInNode } from './listen-in-node.js';

export interface ProxiedRequest {
  kind: 'list' | 'revision' | 'watch' | 'write' | 'event' | 'read events' | 'earlier agents' | 'trial write';
  path: string;
  httpVersion: string;
  time: number;
}

export type Reply = (response: http2.Http2ServerResponse) => void;

const status = (code: number) => ({ kind: 'Status', status: 'Failure', code, message: 'an injected fault' });

export function refusal(code: number, headers: Record<string, string> = {}): Reply {
  return (response) => response.writeHead(code, headers).end(JSON.stringify(status(code)));
}

/** How a watch fails after its 200. */
export function errorEvent(code: number, details?: object): Reply {
  return (response) => response.end(`${JSON.stringify({ type: 'ERROR', object: { ...status(code), details } })}\n`);
}

/**
 * A TLS and HTTP/2 proxy on the test node, for the faults that the real API server cannot be made to show.
 * Lists and watches through it see one namespace only, so that several agents can share the node.
 */
export class ApiProxy {
  readonly requests: ProxiedRequest[] = [];
  /** Gives the reply for a request that is not to reach the API server. */
  intercept: (request: ProxiedRequest) => Reply | undefined = () => undefined;
  /** Requests other than watches take effect, but are never answered. */
  losesAnswers = false;
  /** How many connections have been black-holed. */
  swallowed = 0;
  #silent = false;
  readonly #sockets = new Set<Socket>();
  readonly #cutters = new Set<() => void>();
  readonly #watches = new Map<http2.Http2ServerResponse, () => void>();
  readonly #server: http2.Http2SecureServer;

  private constructor(
    private readonly namespace: string,
    private readonly listener: Server,
  ) {
    const { cert, key } = cluster.node.tlsIdentity();
    const path = join(cluster.node.state, `${namespace}.sock`);
    this.#server = http2.createSecureServer({ cert, key, allowHTTP1: true }, (...both) => this.#serve(...both));
    this.#server.listen(path);
    listener.on('connection', (socket) => this.#relay(socket, path));
  }

  static async start(namespace: string): Promise<ApiProxy> {
    return new ApiProxy(namespace, await listenInNode());
  }

  get url(): string {
    return `https://${NODE_IPV4}:${(this.listener.address() as AddressInfo).port}`;
  }

  get openWatches(): number {
    return this.#watches.size;
  }

  since(time: number, kind?: ProxiedRequest['kind']): ProxiedRequest[] {
    return this.requests.filter((request) => request.time >= time && (kind ?? request.kind) === request.kind);
  }

  /** The open watches stay open and answer pings, but bring no more events. */
  muteWatches(): void {
    for (const mute of this.#watches.values()) mute();
  }

  endWatches(reply: Reply = (response) => response.end()): void {
    this.muteWatches();
    for (const response of this.#watches.keys()) reply(response);
    this.#watches.clear();
  }

  /** Every connection, open now or made before `recover`, stays open and never carries another byte. */
  blackHole(): void {
    this.#silent = true;
    for (const cut of this.#cutters) cut();
  }

  recover(): void {
    this.#silent = false;
    this.intercept = () => undefined;
  }

  close(): void {
    this.listener.close();
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #relay(outer: Socket, path: string): void {
    const inner = connect(path);
    const cut = () => {
      this.swallowed++;
      this.#cutters.delete(cut);
      outer.unpipe(inner).resume();
      inner.unpipe(outer).destroy();
    };
    for (const socket of [outer, inner]) this.#sockets.add(socket.on('error', () => undefined));
    outer.on('close', () => {
      this.#cutters.delete(cut);
      inner.destroy();
    });
    outer.pipe(inner).pipe(outer);
    this.#cutters.add(cut);
    if (this.#silent) cut();
  }

  #serve(request: http2.Http2ServerRequest, response: http2.Http2ServerResponse): void {
    const { method, url, httpVersion } = request;
    const kind = kindOf(method, url);
    const seen: ProxiedRequest = { kind, path: url, httpVersion, time: Date.now() };
    this.requests.push(seen);
    const reply = this.intercept(seen);
    if (reply) {
      reply(response);
      return;
    }
    const passing = kind === 'watch' ? this.#follow(request, response) : this.#forward(request, response);
    passing.catch(() => response.destroy());
  }

  async #forward(request: http2.Http2ServerRequest, response: http2.Http2ServerResponse): Promise<void> {
    const { status, body } = await cluster.node.http(`${cluster.node.apiUrl}${this.#scoped(request)}`, {
      method: request.method,
      headers: { ...identityOf(request), 'content-type': request.headers['content-type'] ?? '' },
      body: (await text(request)) || undefined,
    });
    if (!this.losesAnswers) response.writeHead(status).end(body);
  }

  async #follow(request: http2.Http2ServerRequest, response: http2.Http2ServerResponse): Promise<void> {
    const closed = once(response, 'close');
    const socket = await cluster.node.connect(cluster.node.apiIp, 443);
    const createConnection = () => connectTls({ socket, rejectUnauthorized: false, ALPNProtocols: ['h2'] });
    const upstream = http2.connect(cluster.node.apiUrl, { createConnection }).on('error', () => response.destroy());
    const stream = upstream.request({ ':path': this.#scoped(request), ...identityOf(request) });
    stream.on('error', () => response.destroy());
    stream.on('response', (head) => {
      stream.pipe(response.writeHead(head[':status']!));
      this.#watches.set(response, () => stream.unpipe(response));
    });
    await closed;
    this.#watches.delete(response);
    upstream.destroy();
  }

  #scoped({ url }: http2.Http2ServerRequest): string {
    return url.replace('/api/v1/pods?', `/api/v1/namespaces/${this.namespace}/pods?`);
  }
}

function kindOf(method: string, url: string): ProxiedRequest['kind'] {
  if (url.includes('dryRun')) return 'trial write';
  if (url.includes('labelSelector')) return 'earlier agents';
  if (method !== 'GET') return method === 'PATCH' ? 'write' : 'event';
  if (url.includes('/events?')) return 'read events';
  if (url.includes('watch=true')) return 'watch';
  // The agent learns the server's revision by asking for a single name.
  return url.includes('fieldSelector=metadata.name') ? 'revision' : 'list';
}

/** What the audit log knows the agent by. */
function identityOf({ headers }: http2.Http2ServerRequest) {
  return { authorization: headers.authorization!, 'user-agent': headers['user-agent']! };
}
