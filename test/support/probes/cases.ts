// Probes that kubelet can run too, each with its server. The parity test holds `kubelet` to a real kubelet's verdict.
import net from 'node:net';
import type { TlsOptions } from 'node:tls';
import recorded from '../../fixtures/kubelet-http-verdicts.json' with { type: 'json' };
import * as servers from './servers.js';
import { FRAME, frame, grpcMessage, grpcReply, H2_HEAD, h2Server, literal, OK, respond, SERVING } from './servers.js';

/** `discarded`: kubelet ignores the attempt, and nsprobe fails it. */
type KubeletVerdict = 'pass' | 'fail' | 'discarded';

export interface HttpGet {
  path?: string;
  scheme?: 'HTTPS';
  httpHeaders?: { name: string; value: string }[];
}

export interface Case {
  name: string;
  probe: { httpGet: HttpGet } | { tcpSocket: object } | { grpc: { service?: string } };
  /** Absent if nothing listens. */
  server?: (keys: TlsOptions, seen: (request: string) => void) => net.Server;
  kubelet: KubeletVerdict;
  /** Set only for a difference that docs/kubelet-differences.md lists. */
  nsprobe?: 'pass' | 'fail';
  /** The last request of an attempt. */
  request?: string;
}

export const passes = ({ kubelet, nsprobe }: Case) => (nsprobe ?? kubelet) === 'pass';

/** Whether only the deadline ends the attempt. Every other case gets a timeout too long for load to matter. */
export const timesOut = (sample: Case) => !passes(sample) && /stall|never answers|no answer/.test(sample.name);

/** Kubelet's and nsprobe's names differ only after `kube-probe/`. */
export const withoutVersion = (request: string) => request.replace(/^(User-Agent: kube-probe\/).*/m, '$1');

function http(name: string, kubelet: KubeletVerdict, script: string | servers.Script, httpGet: HttpGet = {}): Case {
  const played = typeof script === 'string' ? { send: script } : script;
  return { name, kubelet, probe: { httpGet }, server: (_, seen) => net.createServer(servers.play(played, seen)) };
}

export const RECORDED: Case[] = recorded.map((sample) => ({
  ...http(sample.name, sample.kubelet as KubeletVerdict, sample, sample.httpGet),
  request: sample.request,
}));

const head = (fields: string, status = '200 OK') => `HTTP/1.1 ${status}\r\n${fields}\r\n\r\n`;
const chunked = (body: string) => head('Transfer-Encoding: chunked') + body;
const held = (send: string) => ({ send, then: 'hold' });

const REPLIES: Case[] = [
  http('mixed line ends', 'pass', 'HTTP/1.1 200 OK\nA: b\r\n\nok'),
  http('CR-only line ends', 'fail', 'HTTP/1.1 200 OK\rA: b\r\r'),
  http('blank line before the status', 'fail', `\r\n${OK}`),
  http('version 9.9', 'pass', 'HTTP/9.9 200 OK\r\n\r\n'),
  http('version without a minor', 'fail', 'HTTP/2 200 OK\r\n\r\n'),
  http('lower-case protocol', 'fail', 'http/1.1 200 OK\r\n\r\n'),
  http('tab after the code', 'fail', 'HTTP/1.1 200\tOK\r\n\r\n'),
  http('four-digit code', 'fail', 'HTTP/1.1 2000 OK\r\n\r\n'),
  http('control bytes in the reason', 'pass', 'HTTP/1.1 200 \x00\x01\r\xff\r\n\r\n'),
  http('high bytes in a value', 'pass', head('A: \xff\xa0')),
  http('NUL in a value', 'fail', head('A: b\x00')),
  http('empty header name', 'fail', head(': b')),
  http('bracket in a header name', 'fail', head('A[0]: b')),
  http('space inside a header name', 'pass', head('A B: c')),
  http('first header indented', 'fail', head(' A: b')),
  http('3,000 headers', 'pass', head(Array(3000).fill('A: b').join('\r\n'))),
  http('250 KiB head', 'pass', head('A: {a*256000}')),
  { ...http('257 KiB head', 'pass', head('A: {a*263168}')), nsprobe: 'fail' },
  http('Content-Length, space, colon', 'pass', `${head('Content-Length : 9')}ok`),
  http('Content-Length folded', 'pass', held(`${head('Content-Length:\r\n 2')}ok`)),
  http('Content-Length with zeros', 'pass', held(`${head('Content-Length: 0000000000000000000000002')}ok`)),
  http('Content-Length 2 and 02', 'fail', `${head('Content-Length: 2\r\nContent-Length: 02')}ok`),
  http('Content-Length as a list', 'fail', `${head('Content-Length: 2, 2')}ok`),
  http('Content-Length signed', 'fail', `${head('Content-Length: +2')}ok`),
  http('Content-Length empty', 'fail', head('Content-Length:')),
  http('Content-Length 2^63-1', 'pass', `${head('Content-Length: 9223372036854775807')}{a*10240}`),
  http('Content-Length 2^63', 'fail', `${head('Content-Length: 9223372036854775808')}{a*10240}`),
  http('one byte under 10 KiB, then stalls', 'discarded', held('HTTP/1.1 200 OK\r\n\r\n{a*10239}')),
  http('exactly 10 KiB, then stalls', 'pass', held('HTTP/1.1 200 OK\r\n\r\n{a*10240}')),
  http('304 that declares a body', 'pass', held(head('Content-Length: 9', '304 X'))),
  http('204 chunked', 'pass', held(head('Transfer-Encoding: chunked', '204 X'))),
  http('205 with a body', 'pass', `${head('Content-Length: 2', '205 X')}ok`),
  http('200 that offers an upgrade', 'pass', head('Connection: upgrade\r\nUpgrade: h2c\r\nContent-Length: 0')),
  http('gzip that is not', 'pass', `${head('Content-Encoding: gzip')}ok`),
  http('twenty 103s, then 200', 'pass', head('Link: </a>', '103 X').repeat(20) + OK),
  http('100 with a bad length', 'fail', head('Content-Length: x', '100 X') + OK),
  http('Transfer-Encoding identity', 'fail', `${head('Transfer-Encoding: identity')}ok`),
  http('Transfer-Encoding gzip, chunked', 'fail', `${head('Transfer-Encoding: gzip, chunked')}0\r\n\r\n`),
  http('chunked twice', 'fail', `${head('Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked')}0\r\n\r\n`),
  http('chunked under HTTP/1.0', 'pass', 'HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot chunks'),
  http('forbidden trailer name', 'fail', `${head('Transfer-Encoding: Chunked\r\nTrailer: a, trailer')}0\r\n\r\n`),
  http('space after a chunk size', 'pass', held(chunked('2 \r\nok\r\n0\t\r\n\r\n'))),
  http('odd chunk extension', 'pass', chunked('2;\x01"=\r\nok\r\n0\r\n\r\n')),
  http('space before a chunk extension', 'discarded', chunked('2 ;a\r\nok\r\n0\r\n\r\n')),
  http('LF-only chunks', 'discarded', chunked('2\nok\n0\n\n')),
  http('chunk longer than its size', 'discarded', chunked('1\r\nok\r\n0\r\n\r\n')),
  http('no last chunk', 'discarded', chunked('2\r\nok\r\n')),
  http('no line after the last chunk', 'discarded', chunked('2\r\nok\r\n0\r\n')),
  http('5 KiB chunk extension', 'discarded', chunked('2;{a*5120}\r\nok\r\n0\r\n\r\n')),
  http('mostly chunk extensions', 'discarded', chunked(`${'1;{a*4000}\r\na\r\n'.repeat(5)}0\r\n\r\n`)),
  http('huge chunk', 'pass', chunked('ffffffffffffffff\r\n{a*20000}')),
  http('odd trailers', 'pass', held(chunked('0\r\nA : b\n c\r\nContent-Length: x\r\n\r\n'))),
  http('5 KiB trailer', 'discarded', chunked('0\r\nA: {a*5120}\r\n\r\n')),
];

const moved = (location: string, status = '302 X') => head(`Location: ${location}\r\nContent-Length: 0`, status);
const DOWN = head('Content-Length: 0', '503 X');
/** Passes only if the redirect is followed to `target`. */
const leadsTo = (location: string, target: string, httpGet: HttpGet = {}) =>
  http(
    `redirect to ${location}`,
    'pass',
    { send: DOWN, routes: { '/a/b?c': moved(location), [target]: OK } },
    { path: '/a/b?c', ...httpGet },
  );
const toDown = (name: string, kubelet: KubeletVerdict, reply: string) =>
  http(name, kubelet, { send: DOWN, routes: { '/': reply } });
const headers = (...pairs: [string, string][]) => ({ httpHeaders: pairs.map(([name, value]) => ({ name, value })) });
const sent = (target: string, fields: string, host = '{address}') =>
  `GET ${target} HTTP/1.1\r\nHost: ${host}\r\nUser-Agent: kube-probe/\r\n${fields}\r\n\r\n`;
const USUAL = 'Accept: */*\r\nConnection: close';

const REDIRECTS: Case[] = [
  leadsTo('d', '/a/d'),
  leadsTo('../../x/./y/..', '/x/'),
  leadsTo('../..//d', '/d'),
  leadsTo('?d e', '/a/b?d e'),
  leadsTo('/\\x \xfc#f', '/%5Cx%20%FC'),
  leadsTo('HTTP://{address}', '/'),
  {
    ...leadsTo('//u:p@{address}/d', '/d', headers(['Host', 'app'])),
    request: sent(
      '/d',
      'Accept: */*\r\nAuthorization: Basic dTpw\r\nReferer: http://{address}/a/b?c\r\nConnection: close',
      'app',
    ),
  },
  {
    ...leadsTo('http://{address}/d', '/d', headers(['Host', 'app'], ['Cookie', 'a=b'])),
    request: sent('/d', 'Accept: */*\r\nCookie: a=b\r\nReferer: http://{address}/a/b?c\r\nConnection: close'),
  },
  ...[301, 303, 307, 308].map((code) => toDown(`${code} is followed`, 'fail', moved('/down', `${code} X`))),
  ...[201, 300, 305].map((code) => toDown(`${code} is not followed`, 'pass', moved('/down', `${code} X`))),
  toDown('empty Location', 'pass', moved('')),
  toDown('second Location', 'pass', moved('//127.0.0.9:9/\r\nLocation: /down')),
  toDown('Location with no host', 'pass', moved('http:/down')),
  toDown('Location mailto', 'pass', moved('mailto:a')),
  toDown('Location with a bad escape', 'fail', moved('//127.0.0.9:9/%zz')),
  toDown('Location with a bad port', 'fail', moved('http://127.0.0.9:x/')),
  toDown('Location with a stray bracket', 'fail', moved('//a:80]/')),
  { ...toDown('33 KiB Location', 'pass', moved('//127.0.0.9:9/{a*33792}')), nsprobe: 'fail' },
  { ...toDown('Location with text before an IPv6 address', 'pass', moved('//a[::1]:9/')), nsprobe: 'fail' },
  toDown('Location ftp', 'fail', moved('ftp://{address}/')),
  toDown('Location on port 99999', 'fail', moved('http://{host}:99999/')),
  http('redirect with a short body', 'pass', {
    send: OK,
    routes: { '/': head('Location: /a\r\nContent-Length: 9', '302 X') },
  }),
  http('redirect with a stalled body', 'fail', { ...held(OK), routes: { '/': head('Location: /a', '302 X') } }),
  http('redirect with a long stalled body', 'pass', {
    ...held(OK),
    routes: { '/': head('Location: /a\r\nContent-Length: 2049', '302 X') },
  }),
];

const asks = (name: string, httpGet: HttpGet, request: string): Case => ({
  ...http(name, 'pass', OK, httpGet),
  request,
});
const path = (written: string, target: string) =>
  asks(`path ${JSON.stringify(written)}`, { path: written }, sent(target, USUAL));

const REQUESTS: Case[] = [
  path('/100%?a', '/100%25%3Fa'),
  path('/a%2fb(c)[d]', '/a%2fb(c)[d]'),
  path('/a%2fb(c) d', '/a/b%28c%29%20d'),
  path('/a?b c=%zz|ü', '/a?b c=%zz|\xc3\xbc'),
  path('?', '/?'),
  path('///a', '///a'),
  path('/a\r\nb', '/a%0D%0Ab'),
  path('https://127.0.0.9:9/a', '/a'),
  { ...http('path that reads as a scheme', 'fail', OK, { path: 'a:b' }), nsprobe: 'pass' },
  asks(
    'headers that undici refuses',
    headers(['keep-alive', '5'], ['Expect', '100-continue'], ['Upgrade', 'x'], ['Connection', 'keep-alive']),
    sent(
      '/',
      'Accept: */*\r\nConnection: keep-alive\r\nExpect: 100-continue\r\nKeep-Alive: 5\r\nUpgrade: x\r\nConnection: close',
    ),
  ),
  asks(
    'WebSocket handshake',
    headers(['Upgrade', 'websocket'], ['Connection', 'Upgrade']),
    sent('/', 'Accept: */*\r\nConnection: Upgrade\r\nUpgrade: websocket'),
  ),
  asks(
    'framing headers',
    headers(['Content-Length', '5'], ['Transfer-Encoding', 'chunked'], ['Trailer', 'a']),
    sent('/', USUAL),
  ),
  asks(
    'padded, empty and accented values',
    headers(['b', ' ü\t'], ['A', ''], ['connection', 'Close']),
    sent('/', 'A: \r\nAccept: */*\r\nB: \xc3\xbc\r\nConnection: Close'),
  ),
  asks('international Host', headers(['host', 'bücher.example:80']), sent('/', USUAL, 'xn--bcher-kva.example:80')),
  asks('invalid Host', headers(['Host', 'http://app']), sent('/', USUAL, '')),
];

const https = (name: string, kubelet: KubeletVerdict, server: Case['server'], httpGet: HttpGet = {}): Case => ({
  name,
  kubelet,
  server,
  probe: { httpGet: { scheme: 'HTTPS', ...httpGet } },
});
const overTls = (name: string, kubelet: KubeletVerdict, send: string, options: TlsOptions = {}) =>
  https(`HTTPS: ${name}`, kubelet, (keys) => servers.tlsServer({ ...keys, ...options }, { send }));
const h2 = (name: string, kubelet: KubeletVerdict, answer: servers.H2Answer, httpGet?: HttpGet) =>
  https(`h2: ${name}`, kubelet, (keys) => h2Server(answer, keys), httpGet);
const rawH2 = (name: string, kubelet: KubeletVerdict, ...frames: Buffer[]) =>
  https(`h2: ${name}`, kubelet, (keys) => servers.rawH2Server((socket) => socket.end(Buffer.concat(frames)), keys));
const H2_END = frame(FRAME.data, 1, 1, [1]);

const SECURE: Case[] = [
  overTls('200', 'pass', OK),
  overTls('503', 'fail', DOWN),
  overTls('LF-only, body ends at close', 'pass', 'HTTP/1.0 200 OK\n\nok'),
  overTls('250 KiB head', 'pass', head('A: {a*256000}')),
  overTls('TLS 1.2 with CBC', 'pass', OK, { maxVersion: 'TLSv1.2', ciphers: 'ECDHE-RSA-AES128-SHA' }),
  overTls('RSA key exchange only', 'fail', OK, { maxVersion: 'TLSv1.2', ciphers: 'AES128-GCM-SHA256' }),
  overTls('TLS 1.1 only', 'fail', OK, { minVersion: 'TLSv1', maxVersion: 'TLSv1.1', ciphers: 'DEFAULT@SECLEVEL=0' }),
  overTls('client certificate asked for', 'pass', OK, { requestCert: true, rejectUnauthorized: false }),
  overTls('client certificate required', 'fail', OK, { requestCert: true, rejectUnauthorized: true }),
  overTls('no SNI for an IP', 'pass', OK, { SNICallback: (_, done) => done(new Error('SNI')) }),
  https('HTTPS to a plain server', 'fail', () =>
    net.createServer((socket) =>
      socket
        .on('error', () => undefined)
        .resume()
        .end(OK),
    ),
  ),
  { ...overTls('plain request', 'fail', OK), probe: { httpGet: {} } },
  h2('200', 'pass', respond(200)),
  h2('204', 'pass', respond(204)),
  h2('503', 'fail', respond(503)),
  h2('no answer', 'fail', () => undefined),
  h2('stalled body', 'discarded', (stream) => stream.respond()),
  h2('500 headers', 'pass', respond(200, 'ok', { a: Array<string>(500).fill('b') })),
  h2('endless body', 'pass', (stream) => {
    stream.respond();
    servers.flood(stream, 'a');
  }),
  h2('103, then 200', 'pass', (stream, request) => {
    stream.additionalHeaders({ ':status': 103 });
    respond(200)(stream, request);
  }),
  h2('redirect to a 503', 'fail', (stream, request) =>
    respond(request[':path'] === '/' ? 302 : 503, '', { location: '/a' })(stream, request),
  ),
  h2(
    'Host, path and headers',
    'pass',
    (stream, request) => {
      const got = [
        request[':authority'],
        request[':path'],
        request[':scheme'],
        request['x-a'],
        request['x-b'],
        request['user-agent'],
      ];
      respond(got.join('|').startsWith('app|/a/../b?c|https|1, 2|\xc3\xbc|kube-probe/') ? 200 : 400)(stream, request);
    },
    { path: '/a/../b?c', ...headers(['Host', 'app'], ['X-A', '1'], ['x-a', '2'], ['X-B', 'ü'], ['Keep-Alive', '5']) },
  ),
  rawH2('GOAWAY ahead of the reply', 'pass', frame(FRAME.goAway, 0, 0, [0, 0, 0, 1, 0, 0, 0, 0]), H2_HEAD, H2_END),
  rawH2('closed within the body', 'discarded', H2_HEAD, frame(FRAME.data, 0, 1, [1])),
  rawH2('reset within the body', 'discarded', H2_HEAD, frame(FRAME.reset, 0, 1, [0, 0, 0, 2])),
  rawH2('reset with NO_ERROR within the body', 'discarded', H2_HEAD, frame(FRAME.reset, 0, 1, [0, 0, 0, 0])),
  rawH2('reset with NO_ERROR after the body', 'pass', H2_HEAD, H2_END, frame(FRAME.reset, 0, 1, [0, 0, 0, 0])),
  rawH2(
    'body shorter than declared',
    'discarded',
    frame(FRAME.headers, 4, 1, [0x88, ...literal('content-length', '9')]),
    H2_END,
  ),
];

const STATUS_200 = 0x88;
const h2Head = (...fields: number[][]) => frame(FRAME.headers, 4, 1, fields.flat());
const h2Fields = (name: string, kubelet: KubeletVerdict, ...fields: [string, string][]) =>
  rawH2(name, kubelet, h2Head([STATUS_200], ...fields.map((field) => literal(...field))), H2_END);
const h2Status = (status: string, kubelet: KubeletVerdict) =>
  rawH2(`status ${status}`, kubelet, h2Head(literal(':status', status)), H2_END);
const h2Before = (name: string, kubelet: KubeletVerdict, ...frames: Buffer[]) =>
  rawH2(`${name} ahead of the reply`, kubelet, ...frames, H2_HEAD, H2_END);

/** What no HTTP/2 library will send. Go lets some of it pass. */
const ODD_HTTP2: Case[] = [
  h2Fields('Connection header', 'pass', ['server', 'x'], ['connection', 'close']),
  h2Fields('Keep-Alive header', 'pass', ['keep-alive', '5']),
  h2Fields('Transfer-Encoding header', 'pass', ['transfer-encoding', 'chunked']),
  h2Fields('upper-case name', 'fail', ['Server', 'x']),
  h2Fields('space in a name', 'fail', ['a b', 'x']),
  h2Fields('empty name', 'fail', ['', 'x']),
  h2Fields('NUL in a value', 'fail', ['a', 'b\0']),
  h2Fields('padded value', 'pass', ['a', ' b\t']),
  h2Fields('two lengths', 'pass', ['content-length', '5'], ['content-length', '6']),
  h2Fields('malformed length', 'pass', ['content-length', '+5']),
  h2Fields('body longer than declared', 'discarded', ['content-length', '0']),
  h2Fields('second status', 'fail', [':status', '200']),
  h2Fields("a request's pseudo-header", 'fail', [':path', '/']),
  h2Status('+200', 'pass'),
  h2Status('0200', 'pass'),
  h2Status('2e2', 'fail'),
  rawH2('no status', 'fail', h2Head(literal('server', 'x')), H2_END),
  rawH2('status after a header', 'fail', h2Head(literal('server', 'x'), [STATUS_200]), H2_END),
  rawH2('204 with a length', 'discarded', frame(FRAME.headers, 5, 1, [0x89, ...literal('content-length', '5')])),
  rawH2('204 with a body', 'pass', h2Head([0x89]), H2_END),
  rawH2('table index out of range', 'fail', h2Head([STATUS_200, 0xbe]), H2_END),
  rawH2('table emptied first', 'pass', h2Head([0x20, STATUS_200]), H2_END),
  rawH2(
    'padded and continued head',
    'pass',
    frame(FRAME.headers, 0x28, 1, [2, 0, 0, 0, 0, 1, STATUS_200, 0, 0]),
    frame(FRAME.continuation, 4, 1, literal('a', 'b')),
    H2_END,
  ),
  rawH2('more padding than payload', 'fail', frame(FRAME.headers, 0x0c, 1, [9, STATUS_200]), H2_END),
  rawH2(
    'ping inside a head',
    'fail',
    frame(FRAME.headers, 0, 1, [STATUS_200]),
    frame(FRAME.ping, 0, 0, Buffer.alloc(8)),
    frame(FRAME.continuation, 4, 1),
    H2_END,
  ),
  rawH2('20 kB frame', 'discarded', H2_HEAD, frame(FRAME.data, 1, 1, Buffer.alloc(20_000))),
  rawH2('trailers', 'pass', H2_HEAD, frame(FRAME.headers, 5, 1, literal('a', 'b'))),
  rawH2('trailers that end nothing', 'discarded', H2_HEAD, h2Head(literal('a', 'b')), H2_END),
  h2Before('101', 'pass', h2Head(literal(':status', '101'))),
  h2Before('an unknown frame', 'pass', frame(FRAME.unknown, 0, 1, [1])),
  h2Before("another stream's head", 'pass', frame(FRAME.headers, 5, 3, [STATUS_200])),
  h2Before("another stream's data", 'fail', frame(FRAME.data, 0, 3, [1])),
  h2Before('data', 'fail', frame(FRAME.data, 0, 1, [1])),
  h2Before('a push', 'fail', frame(FRAME.pushPromise, 4, 1, [0, 0, 0, 2, 0x82])),
  h2Before('a short ping', 'fail', frame(FRAME.ping, 0, 0, [1])),
  h2Before('an empty window update', 'fail', frame(FRAME.windowUpdate, 0, 0, [0, 0, 0, 0])),
  h2Before('a window overflow', 'fail', frame(FRAME.windowUpdate, 0, 0, [0x7f, 0xff, 0xff, 0xff])),
  h2('100 kB of headers', 'pass', respond(200, 'ok', { a: Array<string>(2).fill('b'.repeat(50_000)) })),
];

const tcp = (name: string, kubelet: KubeletVerdict, onConnection?: (socket: net.Socket) => void): Case => ({
  name: `TCP: ${name}`,
  kubelet,
  probe: { tcpSocket: {} },
  server:
    onConnection && (() => net.createServer((socket) => onConnection(socket.on('error', () => undefined).resume()))),
});
const grpc = (name: string, kubelet: KubeletVerdict, answer: servers.H2Answer, service?: string): Case => ({
  name: `gRPC: ${name}`,
  kubelet,
  probe: { grpc: { service } },
  server: () => h2Server(answer),
});

const OTHERS: Case[] = [
  { name: 'nothing listens', kubelet: 'fail', probe: { httpGet: {} } },
  tcp('silent', 'pass', () => undefined),
  tcp('closes at once', 'pass', (socket) => socket.end()),
  tcp('nothing listens', 'fail'),
  grpc('SERVING', 'pass', servers.grpcHealth('')),
  grpc('named service', 'pass', servers.grpcHealth('shop.Bücher'), 'shop.Bücher'),
  grpc('unknown service', 'fail', servers.grpcHealth(''), 'other'),
  grpc('NOT_SERVING', 'fail', grpcReply(grpcMessage(8, 2))),
  grpc('empty message', 'fail', grpcReply(grpcMessage())),
  grpc('unknown fields, last status wins', 'pass', grpcReply(grpcMessage(8, 2, 18, 1, 65, 8, 1))),
  grpc('broken message', 'fail', grpcReply(grpcMessage(8, 1, 18, 9))),
  grpc('no message', 'fail', grpcReply(Buffer.alloc(0))),
  grpc('two messages', 'fail', grpcReply(Buffer.concat([SERVING, SERVING]))),
  grpc('compressed message', 'fail', grpcReply(Buffer.from([1, ...SERVING.subarray(1)]))),
  grpc('gzip message', 'pass', servers.grpcGzipReply(SERVING.subarray(5))),
  grpc(
    'gzip message of another encoding',
    'fail',
    servers.grpcGzipReply(SERVING.subarray(5), { 'grpc-encoding': 'identity' }),
  ),
  grpc('gzip declared, and not used', 'pass', grpcReply(SERVING, undefined, { 'grpc-encoding': 'gzip' })),
  grpc('SERVING under HTTP status 500', 'fail', grpcReply(SERVING, undefined, { ':status': 500 })),
  grpc('SERVING, then an error', 'fail', grpcReply(SERVING, { 'grpc-status': '13' })),
  grpc('SERVING with no status', 'fail', grpcReply(SERVING, { a: 'b' })),
  grpc('UNIMPLEMENTED', 'fail', servers.grpcError(12)),
  grpc('plain HTTP/2 server', 'fail', respond(200)),
  grpc('no answer', 'fail', () => undefined),
  {
    ...http('gRPC: HTTP/1 server', 'fail', OK),
    probe: { grpc: {} },
    server: () => net.createServer(servers.play({ send: OK })),
  },
  { name: 'gRPC: nothing listens', kubelet: 'fail', probe: { grpc: {} } },
];

export const CASES: Case[] = [...RECORDED, ...REPLIES, ...REDIRECTS, ...REQUESTS, ...SECURE, ...ODD_HTTP2, ...OTHERS];
