// Servers for the probes' tests. They run on loopback in the unit tests, and inside a pod in the parity test.
import http2 from 'node:http2';
import net from 'node:net';
import tls from 'node:tls';
import { gzipSync } from 'node:zlib';

export const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';

export interface Script {
  /** One byte a character. `{a*N}` is N letters a, and `{address}` and `{host}` are the server's own. */
  send: string;
  then?: string;
  /** Replies by request target, in place of `send`. */
  routes?: Partial<Record<string, string>>;
}

export function expand(text: string, host = '', port = 0): string {
  return text
    .replace(/\{a\*(\d+)\}/g, (_, count: string) => 'a'.repeat(Number(count)))
    .replaceAll('{address}', `${host}:${port}`)
    .replaceAll('{host}', host);
}

/** Writes `bytes` again and again, as fast as the peer reads, until it hangs up. */
export function flood(stream: NodeJS.WritableStream, bytes: string | Buffer): void {
  const unit = typeof bytes === 'string' ? Buffer.from(bytes, 'latin1') : bytes;
  const block = Buffer.concat(Array<Buffer>(Math.ceil(16_384 / unit.length)).fill(unit));
  const next = (error?: Error | null) => {
    if (!error && stream.writable) setImmediate(() => stream.writable && stream.write(block, next));
  };
  next();
}

/** Calls `answer` once a request's head is in. */
export function onRequest(answer: (socket: net.Socket, request: string) => void) {
  return (socket: net.Socket) => {
    let request = '';
    socket.on('error', () => undefined);
    socket.on('data', (chunk: Buffer) => {
      if (request.includes('\r\n\r\n')) return;
      request += chunk.toString('latin1');
      if (request.includes('\r\n\r\n')) answer(socket, request);
    });
  };
}

export function play({ send, then = 'close', routes = {} }: Script, seen?: (request: string) => void) {
  return onRequest((socket, request) => {
    seen?.(request);
    const target = /^GET (.*) HTTP/.exec(request)?.[1] ?? '';
    socket.write(expand(routes[target] ?? send, socket.localAddress, socket.localPort), 'latin1');
    if (then === 'close') socket.end();
    if (then === 'endless') flood(socket, 'a');
  });
}

export function tlsServer(options: tls.TlsOptions, script: Script, seen?: (request: string) => void): net.Server {
  return tls.createServer(options, play(script, seen));
}

export type H2Answer = (stream: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders) => void;

export function h2Server(answer: H2Answer, secure?: tls.TlsOptions): net.Server {
  const options = { maxSendHeaderBlockLength: 1024 * 1024 };
  const server = secure ? http2.createSecureServer({ ...options, ...secure }) : http2.createServer(options);
  return server.on('stream', (stream: http2.ServerHttp2Stream, headers: http2.IncomingHttpHeaders) => {
    stream.on('error', () => undefined);
    answer(stream, headers);
  });
}

export const respond =
  (status: number, body = 'ok', headers: http2.OutgoingHttpHeaders = {}): H2Answer =>
  (stream) => {
    stream.respond({ ':status': status, ...headers });
    if (stream.writable) stream.end(body);
  };

export const grpcMessage = (...bytes: number[]) => Buffer.from([0, 0, 0, 0, bytes.length, ...bytes]);
export const SERVING = grpcMessage(8, 1);

export const grpcReply =
  (
    body: Buffer,
    trailers: http2.OutgoingHttpHeaders = { 'grpc-status': '0' },
    head: http2.OutgoingHttpHeaders = {},
  ): H2Answer =>
  (stream) => {
    stream.resume().respond({ ':status': 200, 'content-type': 'application/grpc', ...head }, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers));
    stream.end(body);
  };

export function grpcGzipReply(message: Buffer, head = { 'grpc-encoding': 'gzip' }): H2Answer {
  const packed = gzipSync(message);
  const prefix = Buffer.of(1, 0, 0, packed.length >> 8, packed.length & 0xff);
  return grpcReply(Buffer.concat([prefix, packed]), undefined, head);
}

export const grpcError = (code: number): H2Answer =>
  function (stream) {
    const headers = { 'content-type': 'application/grpc', 'grpc-status': code, 'grpc-message': 'SECRET' };
    stream.resume().respond(headers, { endStream: true });
  };

/** SERVING for the one service, and NOT_FOUND for any other. */
export const grpcHealth =
  (service: string): H2Answer =>
  (stream, headers) => {
    const wanted = service ? grpcMessage(10, Buffer.byteLength(service), ...Buffer.from(service)) : grpcMessage();
    stream.once('data', (request: Buffer) => {
      const known = headers[':path'] === '/grpc.health.v1.Health/Check' && request.equals(wanted);
      (known ? grpcReply(SERVING) : grpcError(5))(stream, headers);
    });
  };

export const FRAME = {
  data: 0,
  headers: 1,
  priority: 2,
  reset: 3,
  settings: 4,
  pushPromise: 5,
  ping: 6,
  goAway: 7,
  windowUpdate: 8,
  continuation: 9,
  unknown: 99,
};

export function frame(type: number, flags: number, stream: number, payload: Iterable<number> = []): Buffer {
  const bytes = Buffer.from([...Array<number>(9).fill(0), ...payload]);
  bytes.writeUIntBE(bytes.length - 9, 0, 3);
  bytes.set([type, flags], 3);
  bytes.writeUInt32BE(stream, 5);
  return bytes;
}

/** One header field, written out in full. Its name and value must each be under 127 bytes. */
export const literal = (name: string, value: string) => [
  0,
  ...[name, value].flatMap((text) => [text.length, ...Buffer.from(text, 'latin1')]),
];

/** The head of a 200 reply on the first stream, with a body to come. */
export const H2_HEAD = frame(FRAME.headers, 4, 1, [0x88]);

/** For what no HTTP/2 library will send: `answer` writes frames itself, once the request has begun. */
export function rawH2Server(answer: (socket: net.Socket) => void, secure?: tls.TlsOptions): net.Server {
  const onConnection = (socket: net.Socket) => {
    let received = Buffer.alloc(0);
    let next = 24;
    const onData = (chunk: Buffer) => {
      received = Buffer.concat([received, chunk]);
      for (; next + 9 <= received.length; next += 9 + received.readUIntBE(next, 3)) {
        if (received[next + 3] !== FRAME.headers) continue;
        socket.off('data', onData);
        answer(socket);
        return;
      }
    };
    socket.on('error', () => undefined).on('data', onData);
    socket.write(frame(FRAME.settings, 0, 0));
  };
  return secure ? tls.createServer({ ...secure, ALPNProtocols: ['h2'] }, onConnection) : net.createServer(onConnection);
}
