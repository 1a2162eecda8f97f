import { exchange, type StreamListener } from '../../http2/exchange.js';
import type { Field } from '../../http2/header-block.js';
import { requestFrames } from '../../http2/request-frames.js';
import type { Connection } from '../../net/connection.js';
import { bodyCutShort, Failure } from '../../net/failure.js';
import type { ReplyListener } from './reply.js';
import type { HttpRequest } from './request.js';

const HTTP1_ONLY = new Set(['connection', 'proxy-connection', 'keep-alive', 'upgrade', 'http2-settings']);
const WANTED = ['location', 'content-length'];

/** Sends the request, and feeds `reply` until it has enough. */
export async function getOverHttp2(connection: Connection, request: HttpRequest, reply: ReplyListener): Promise<void> {
  if (!request.host) throw new Failure('the Host in httpHeaders is not valid, and HTTP/2 needs one');
  await exchange(connection, { frames: requestFrames(fieldsOf(request)), wanted: WANTED }, listenerFor(reply));
}

function fieldsOf({ url, host, path, headers }: HttpRequest): Field[] {
  const own = headers
    .map(([name, value]): Field => [name.toLowerCase(), value])
    .filter(([name, value]) => !HTTP1_ONLY.has(name) && (name !== 'te' || value === 'trailers'));
  return [[':authority', host], [':method', 'GET'], [':path', path], [':scheme', url.scheme], ...own];
}

/** Holds the body to its declared length. As in Go, a length that is malformed or given twice counts as none. */
function listenerFor(reply: ReplyListener): StreamListener {
  let remaining: number | undefined;
  return {
    onHead: (status, head) => {
      const length = head.only('content-length') ?? '';
      if (/^\d+$/.test(length) && Number(length) < 2 ** 63) remaining = Number(length);
      return reply.onHead({ status, location: head.first('location'), length: remaining });
    },
    onData: (chunk) => {
      if (!reply.onData(chunk.subarray(0, remaining))) return false;
      if (remaining === undefined) return true;
      remaining -= chunk.length;
      if (remaining < 0) throw new Failure("the reply's body is longer than its Content-Length");
      return true;
    },
    onEnd: () => {
      if (remaining) throw bodyCutShort('bad-answer');
    },
  };
}
