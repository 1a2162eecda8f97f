// As much of HTTP/1 as kubelet, Prometheus, the API server and curl need.
import { STATUS_CODES } from 'node:http';

export const END_OF_HEAD = '\r\n\r\n';

const REQUEST_LINE = /^([A-Z]+) ([!-~]+) HTTP\/1\.([01])$/;
const FIELD_LINE = /^([\w!#$%&'*+.^`|~-]+):([^\r\n\0]*)$/;

export interface RequestHead {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  /** Undefined if the body comes in chunks, so that its length is not known beforehand. */
  readonly bodyBytes: number | undefined;
  readonly keepsAlive: boolean;
  readonly expectsContinue: boolean;
}

/** Such as TLS, or lines that end in a bare LF. Neither would ever reach END_OF_HEAD. */
export function cannotBeginHead(text: string): boolean {
  return /^[^A-Z]|[^\r]\n/.test(text);
}

/** `text` is without END_OF_HEAD. Undefined if it is malformed. */
export function parseRequestHead(text: string): RequestHead | undefined {
  const [requestLine = '', ...fieldLines] = text.split('\r\n');
  const [, method, target, minorVersion] = REQUEST_LINE.exec(requestLine) ?? [];
  if (method === undefined || target === undefined) return undefined;

  const fields = new Map<string, string>();
  for (const line of fieldLines) {
    const [, name, value] = FIELD_LINE.exec(line.toLowerCase()) ?? [];
    if (name === undefined || value === undefined) return undefined;
    const earlier = fields.get(name);
    fields.set(name, earlier === undefined ? value.trim() : `${earlier},${value.trim()}`);
  }
  const length = fields.get('content-length') ?? '0';
  if (!/^\d+$/.test(length)) return undefined;
  return {
    method,
    path: target.replace(/\?.*/, ''),
    bodyBytes: fields.has('transfer-encoding') ? undefined : Number(length),
    keepsAlive: minorVersion === '1' && !/\bclose\b/.test(fields.get('connection') ?? ''),
    expectsContinue: fields.get('expect') === '100-continue',
  };
}

export function responseHead(status: number, fields: Record<string, string | number> = {}): string {
  const lines = Object.entries(fields).map(([name, value]) => `${name}: ${value}`);
  return [`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`, ...lines].join('\r\n') + END_OF_HEAD;
}
