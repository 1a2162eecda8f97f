// What kubelet would send, byte for byte. Every string here holds one byte a character.
import { domainToASCII } from 'node:url';
import { Failure, Misconfigured } from '../../net/failure.js';
import { formatEndpoint } from '../../net/pod-transport.js';
import { USER_AGENT } from '../../net/user-agent.js';
import type { HttpHandler, Target } from '../types.js';
import { headerProblem } from './header-problem.js';
import { escapePath, parseReference, resolveReference, type Url } from './url.js';

type HeaderPair = readonly [name: string, value: string];
/** Values by canonical name. */
type Fields = ReadonlyMap<string, readonly string[]>;

/** The user's headers, with and without those that come from files. */
interface UserFields {
  readonly atOrigin: Fields;
  readonly elsewhere: Fields;
}

const SET_BY_CLIENT = new Set(['Host', 'User-Agent', 'Content-Length', 'Transfer-Encoding', 'Trailer']);
/** Resolving a URL cannot be interrupted, so its length bounds how long one pod holds up the others. */
const LOCATION_LIMIT = 32 * 1024;
/** The longest Location with every byte escaped. Relative redirects could otherwise add up to nine times that. */
const PATH_LIMIT = 3 * LOCATION_LIMIT + 1024;
const VALID_HOST = /^[\w.~!$%&'()*+,;=:[\]-]*$/;

export class HttpRequest {
  readonly host: string;
  readonly path: string;
  /** All but Host, in the order in which they are sent. */
  readonly headers: readonly HeaderPair[];
  /** A WebSocket handshake exists only in HTTP/1.1. */
  readonly needsHttp1: boolean;
  readonly http1Bytes: Buffer;
  readonly #userFields: UserFields;
  readonly #userHost: string | undefined;

  private constructor(
    readonly url: Url,
    /** No redirect has led to another port or scheme, so secrets may be sent. */
    readonly isAtOrigin: boolean,
    userFields: UserFields,
    userHost: string | undefined,
    referer?: string,
  ) {
    this.#userFields = userFields;
    this.#userHost = userHost;
    const fields = new Map(isAtOrigin ? userFields.atOrigin : userFields.elsewhere);
    const first = (name: string): string => fields.get(name)?.[0] ?? '';
    const { credentials, host } = url.authority;
    if (referer && !first('Referer')) fields.set('Referer', [referer.trimEnd()]);
    if (credentials && !first('Authorization')) fields.set('Authorization', [`Basic ${btoa(credentials)}`]);

    const options = first('Connection')
      .toLowerCase()
      .split(/[\t ,]+/);
    const upgrade = options.includes('upgrade') ? first('Upgrade').toLowerCase() : '';
    const headers = [...fields]
      .filter(([name]) => !SET_BY_CLIENT.has(name))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([name, values]) => values.map((value) => [name, value] as const));
    if (first('User-Agent')) headers.unshift(['User-Agent', first('User-Agent')]);
    if (!options.includes('close') && !upgrade) headers.push(['Connection', 'close']);

    this.host = userHost === undefined ? host : sendableHost(userHost);
    this.path = (url.path || '/') + url.query;
    this.headers = headers;
    this.needsHttp1 = upgrade === 'websocket';
    const lines = headers.map(([name, value]) => `${name}: ${value}\r\n`).join('');
    // Not from the shared pool, where a long-lived slice would pin a whole slab.
    const text = `GET ${this.path} HTTP/1.1\r\nHost: ${this.host}\r\n${lines}\r\n`;
    this.http1Bytes = Buffer.alloc(text.length, text, 'latin1');
  }

  static first(handler: HttpHandler, { hostname, port }: Target, secretHeaders: readonly HeaderPair[]): HttpRequest {
    const plain = handler.headers.flatMap((header): HeaderPair[] => {
      const problem = headerProblem(header);
      if (problem) throw new Misconfigured(problem);
      return header.valueFile === undefined ? [[header.name, toBytes(header.value)]] : [];
    });

    // A host in the path is dropped, and a path that is no URL is escaped whole, question mark and all.
    const written = toBytes(handler.path);
    const parsed = parseReference(written);
    const usable = parsed && (!parsed.scheme || !parsed.path || parsed.path.startsWith('/'));
    const { path, query } = usable ? parsed : { path: escapePath(written), query: '' };
    const host = formatEndpoint({ address: hostname, port });
    const url = {
      scheme: handler.scheme.toLowerCase(),
      authority: { host, hostname, port, credentials: parsed?.authority?.credentials },
      path: path && !path.startsWith('/') ? `/${path}` : path,
      query,
    };
    const elsewhere = fieldsOf(plain);
    const atOrigin = secretHeaders.length > 0 ? fieldsOf([...plain, ...secretHeaders]) : elsewhere;
    return new HttpRequest(url, true, { atOrigin, elsewhere }, elsewhere.get('Host')?.[0] || undefined);
  }

  get port(): number {
    return portOf(this.url);
  }

  /** The request that follows a redirect; undefined if it leads to another host, which is never followed. */
  redirect(location: string): HttpRequest | undefined {
    if (location.length > LOCATION_LIMIT) throw new Failure('redirected to a Location over 32 KiB');
    const reference = parseReference(location);
    if (!reference) throw new Failure('redirected to a malformed Location');
    const { scheme, authority, path, query } = this.url;
    const url = resolveReference(this.url, reference);
    if (url?.authority.hostname !== authority.hostname) return undefined;
    if (url.scheme !== 'http' && url.scheme !== 'https') throw new Failure('redirected to an unsupported scheme');
    if (url.path.length > PATH_LIMIT) throw new Failure('redirected to a path over 97 KiB');

    const keepsHost = !reference.scheme && this.#userHost !== authority.host;
    const referer =
      scheme === 'https' && url.scheme === 'http' ? undefined : `${scheme}://${authority.host}${path}${query}`;
    const isAtOrigin = this.isAtOrigin && url.scheme === scheme && portOf(url) === this.port;
    const next = new HttpRequest(url, isAtOrigin, this.#userFields, keepsHost ? this.#userHost : undefined, referer);
    if (next.port < 1 || next.port > 65535) throw new Failure('redirected to an invalid port');
    return next;
  }
}

function fieldsOf(headers: readonly HeaderPair[]): Fields {
  const fields = new Map<string, string[]>();
  for (const [written, value] of headers) {
    const name = written.toLowerCase().replace(/(?:^|-)[a-z]/g, (start) => start.toUpperCase());
    fields.set(name, [...(fields.get(name) ?? []), value.replace(/^[\t ]+|(?<![\t ])[\t ]+$/g, '')]);
  }
  if (!fields.has('User-Agent')) fields.set('User-Agent', [USER_AGENT]);
  if (!fields.has('Accept')) fields.set('Accept', ['*/*']);
  else if (!fields.get('Accept')?.[0]) fields.delete('Accept');
  return fields;
}

function portOf({ authority, scheme }: Url): number {
  return authority.port ?? (scheme === 'https' ? 443 : 80);
}

function toBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Go sends an international name in Punycode, and an empty Host in place of an invalid one. */
function sendableHost(host: string): string {
  const toAscii = (name: string): string => domainToASCII(Buffer.from(name, 'latin1').toString());
  const ascii = /[\x80-\xff]/.test(host) ? host.replace(/^[^:]+/, toAscii) : host;
  return VALID_HOST.test(ascii) ? ascii : '';
}
