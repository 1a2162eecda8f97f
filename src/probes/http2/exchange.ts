// On node:http2 itself, because undici fails a request at any GOAWAY, and servers that allow one request a
// connection send a graceful one ahead of a good reply.
import { type ClientHttp2Stream, connect, type IncomingHttpHeaders, type OutgoingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { BODY_CUT_SHORT, Failure } from '../failure.js';

const HEAD_LIMIT = 256 * 1024;
const SESSION = {
  settings: { enablePush: false, maxHeaderListSize: HEAD_LIMIT },
  // HTTP/2 counts at least 32 bytes a header, so only the size limit binds.
  maxHeaderListPairs: HEAD_LIMIT / 32,
  maxSendHeaderBlockLength: 2 * HEAD_LIMIT,
};

/** `onHead` and `onData` say whether to read on. */
export interface H2Reader {
  onHead(headers: IncomingHttpHeaders): boolean;
  onData(chunk: Buffer): boolean;
}

/** One request on a session of its own. Resolves with the trailers, if any; destroying the socket rejects it. */
export function h2Exchange(
  socket: Duplex,
  headers: OutgoingHttpHeaders,
  body: Uint8Array | undefined,
  reader: H2Reader,
): Promise<IncomingHttpHeaders | undefined> {
  return new Promise((resolve, reject) => {
    let answered = false;
    let trailers: IncomingHttpHeaders | undefined;
    const failure = (): Failure => new Failure(answered ? BODY_CUT_SHORT : 'the server gave no valid HTTP/2 reply');
    if (socket.destroyed) throw failure();

    // The authority is never looked up or dialled.
    const session = connect('http://pod.invalid', { ...SESSION, createConnection: () => socket });
    const finish = (complete: boolean): void => {
      if (complete) resolve(trailers);
      else reject(failure());
      session.destroy();
    };
    const fail = (): void => finish(false);
    session.on('error', fail);
    socket.on('close', fail);

    const stream = session.request(headers, { endStream: !body });
    stream.on('response', (head) => {
      answered = true;
      if (!reader.onHead(head)) finish(true);
    });
    stream.on('data', (chunk: Buffer) => {
      if (!reader.onData(chunk)) finish(true);
    });
    stream.on('trailers', (received: IncomingHttpHeaders) => (trailers = received));
    const endedByServer = watchForEndStream(stream);
    stream.on('end', () => finish(answered && endedByServer()));
    stream.on('error', fail).on('close', fail);
    if (body) stream.end(body);
  });
}

/**
 * Node.js emits `end` also for a stream that was reset in mid-body, and with NO_ERROR nothing else marks it.
 * Only the server's END_STREAM ends the data while the stream is still open.
 */
function watchForEndStream(stream: ClientHttp2Stream): () => boolean {
  let ended = false;
  const push = stream.push.bind(stream);
  stream.push = (chunk: unknown) => {
    ended ||= chunk === null && !stream.closed && !stream.destroyed;
    return push(chunk);
  };
  return () => ended;
}
