// URLs as Go reads them, which decides what kubelet requests. The WHATWG `URL` class will not do: it folds dot
// segments, turns backslashes round, rewrites host names and accepts much that Go refuses.
// Every string here holds one byte a character.
import { isIPv6 } from 'node:net';

export interface Authority {
  /** Host and port as written. */
  readonly host: string;
  /** Without port or brackets. */
  readonly hostname: string;
  readonly port?: number;
  /** `user:password`, decoded. */
  readonly credentials?: string;
}

export interface Reference {
  readonly scheme?: string;
  readonly authority?: Authority;
  /** Escaped, ready to send. */
  readonly path: string;
  /** With its question mark, or empty. Go escapes nothing in it. */
  readonly query: string;
}

export type Url = Required<Reference>;

const PARTS = /^(?:([a-z][a-z0-9+.-]*):)?([^?#]*)([^#]*)(.*)$/is;
const CONTROL = /[^\x20-\x7e\x80-\xff]/;
const BAD_ESCAPE = /%(?![0-9a-f]{2})/i;
const SENDABLE_PATH = /^[\w.~!$&'()*+,;=:@[\]%/-]*$/;
const USER_INFO = /^[\w.~!$&'()*+,;=:@%-]*$/;
const HOST_NAME = /^(?:[\w.~!$&'()*+,;=:\]<>"\x80-\xff-]|%25|%[89a-f][0-9a-f])*$/i;

const PERCENT = 0x25;
const HEX_DIGITS = Buffer.from('0123456789ABCDEF');
const IS_UNRESERVED = Array.from({ length: 256 }, (_, byte) => /[\w.~$&+,/:;=@-]/.test(String.fromCharCode(byte)));

/** Byte by byte, since a pod chooses the text, and `replace` with a function is far slower. */
export function escapePath(path: string): string {
  const escaped = Buffer.allocUnsafe(3 * path.length);
  let length = 0;
  for (const byte of Buffer.from(path, 'latin1')) {
    if (IS_UNRESERVED[byte]) {
      escaped[length++] = byte;
    } else {
      escaped[length++] = PERCENT;
      escaped[length++] = HEX_DIGITS[byte >> 4] ?? 0;
      escaped[length++] = HEX_DIGITS[byte & 0xf] ?? 0;
    }
  }
  return escaped.toString('latin1', 0, length);
}

function unescape(text: string): string {
  return text.replace(/%([0-9a-f]{2})/gi, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
}

/** Undefined for what Go refuses. */
export function parseReference(text: string): Reference | undefined {
  const [, written, rest = '', query = '', fragment = ''] = PARTS.exec(text) ?? [];
  const scheme = written?.toLowerCase();
  if (CONTROL.test(rest + query) || BAD_ESCAPE.test(fragment)) return undefined;
  if (scheme && !rest.startsWith('/')) return { scheme, path: rest, query };
  if (BAD_ESCAPE.test(rest) || /^[^/]*:/.test(rest)) return undefined;

  const [, authorityText, rawPath = rest] =
    (scheme || !rest.startsWith('///') ? /^\/\/([^/]*)(.*)$/s.exec(rest) : null) ?? [];
  const authority = authorityText ? parseAuthority(authorityText) : undefined;
  if (authorityText && !authority) return undefined;
  return { scheme, authority, path: SENDABLE_PATH.test(rawPath) ? rawPath : escapePath(unescape(rawPath)), query };
}

function parseAuthority(text: string): Authority | undefined {
  const at = text.lastIndexOf('@');
  const user = text.slice(0, Math.max(at, 0));
  const host = text.slice(at + 1);
  const colon = host.lastIndexOf(':');
  const hasPort = colon > (host.startsWith('[') ? host.lastIndexOf(']') : -1);
  const name = hasPort ? host.slice(0, colon) : host;
  const port = hasPort ? host.slice(colon + 1) : '';
  const literal = /^\[(.*)\]$/s.exec(name)?.[1];
  if (!USER_INFO.test(user) || !/^\d*$/.test(port)) return undefined;
  if (!(literal === undefined ? HOST_NAME.test(name) : isIPv6(literal))) return undefined;
  return {
    host,
    hostname: literal ?? name,
    port: port ? Number(port) : undefined,
    credentials: at < 0 ? undefined : unescape(user.includes(':') ? user : `${user}:`),
  };
}

/** Undefined if the result names no host, as `mailto:` does. */
export function resolveReference(base: Url, { scheme, authority, path, query }: Reference): Url | undefined {
  if (authority) return { scheme: scheme ?? base.scheme, authority, path: removeDots(path), query };
  if (scheme) return undefined;
  if (!path) return { ...base, path: removeDots(base.path), query: query || base.query };
  const folder = path.startsWith('/') ? '' : base.path.slice(0, base.path.lastIndexOf('/') + 1);
  return { ...base, path: removeDots(folder + path), query };
}

function removeDots(path: string): string {
  if (!path) return path;
  const segments = path.split('/');
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  if (segments.at(-1) === '.' || segments.at(-1) === '..') kept.push('');
  return `/${kept.join('/')}`.replace(/^\/\//, '/');
}
