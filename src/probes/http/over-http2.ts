import type { Duplex } from 'node:stream';
import { Failure } from '../failure.js';
import { h2Exchange } from '../http2/exchange.js';
import type { HttpReply } from './reply.js';
import type { HttpRequest } from './request.js';

const HTTP1_ONLY = new Set(['connection', 'proxy-connection', 'keep-alive', 'upgrade', 'http2-settings']);

/** Sends the request and feeds `reply` until it has enough. Rejects with a Failure. */
export async function getOverHttp2(socket: Duplex, request: HttpRequest, reply: HttpReply): Promise<void> {
  if (!request.host) throw new Failure('the Host in httpHeaders is not valid, and HTTP/2 needs one');
  await h2Exchange(socket, headersOf(request), undefined, {
    onHead: (head) => reply.onHead(Number(head[':status']), head.location, Number(head['content-length'])),
    onData: (chunk) => reply.onData(chunk),
  });
}

function headersOf({ url, host, path, headers }: HttpRequest): Record<string, string> {
  const fields = new Map([
    [':authority', host],
    [':method', 'GET'],
    [':path', path],
    [':scheme', url.scheme],
  ]);
  for (const [written, value] of headers) {
    const name = written.toLowerCase();
    if (HTTP1_ONLY.has(name) || (name === 'te' && value !== 'trailers')) continue;
    // Node.js refuses to repeat many names, and a list means the same.
    const earlier = name === 'te' ? undefined : fields.get(name);
    fields.set(name, earlier === undefined ? value : `${earlier}${name === 'cookie' ? ';' : ','} ${value}`);
  }
  return Object.fromEntries(fields);
}
