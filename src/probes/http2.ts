import type { Duplex } from 'node:stream';
import { BODY_CUT_SHORT, Failure } from './failure.js';
import { h2Exchange } from './h2-exchange.js';
import type { HttpReply } from './http-reply.js';
import type { HttpRequest } from './http-request.js';

const HTTP1_ONLY = new Set(['connection', 'proxy-connection', 'keep-alive', 'upgrade', 'http2-settings']);

/** Sends the request and feeds `reply` until it has enough. Rejects with a Failure. */
export async function getOverHttp2(socket: Duplex, request: HttpRequest, reply: HttpReply): Promise<void> {
  if (!request.host) throw new Failure('the Host in httpHeaders is not valid, and HTTP/2 needs one');
  let missing = NaN;
  await h2Exchange(socket, headersOf(request), undefined, {
    onHead: (head) => {
      const status = Number(head[':status']);
      const length = status === 204 || status === 304 ? 0 : Number(head['content-length']);
      const more = reply.onHead(status, head.location, length);
      if (more) missing = length;
      return more;
    },
    onData: (chunk) => {
      const more = reply.onData(chunk);
      missing = more ? missing - chunk.length : 0;
      return more;
    },
  });
  // Node.js reports a stream that was reset with NO_ERROR as one that ended.
  if (missing > 0) throw new Failure(BODY_CUT_SHORT);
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
