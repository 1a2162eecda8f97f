// Replies that are nearly right, since those reach furthest into a parser.
import { gzipSync } from 'node:zlib';
import { FRAME, frame, grpcMessage, literal, SERVING } from '../support/probes/servers.js';
import type { Random } from './random.js';

const STATUSES = ['200', '200', '200', '204', '302', '304', '404', '101', '999'];
const FIELDS: [string, string][] = [
  ['server', 'x'],
  ['connection', 'close'],
  ['keep-alive', '5'],
  ['Upper-Case', 'x'],
  ['content-length', '2'],
  ['content-length', '99999999999999999999'],
  ['transfer-encoding', 'chunked'],
  ['trailer', 'a'],
  ['location', '/a/../b?\xfc'],
  ['location', '//u:p@[::1]:9/%zz'],
  ['grpc-encoding', 'gzip'],
  [':status', '200'],
  [':path', '/'],
];
const TELLING_BYTES = [0, 1, 9, 10, 13, 32, 48, 58, 0x3f, 0x40, 0x7f, 0x80, 0xbe, 0xff];
/** `server: nginx` in Huffman's code, added to the table and then named by its index. */
const TABLE_USE = [0x76, 0x84, 0xaa, 0x63, 0x55, 0xe7, 0xbe];
const GZIP_MESSAGES = [SERVING.subarray(5), Buffer.alloc(100_000)].map((message) => {
  const packed = gzipSync(message);
  return Buffer.concat([Buffer.of(1, 0, 0, 0, packed.length), packed]);
});

export function http1Reply(random: Random): Buffer {
  const head = (status: string, ...more: string[]) => {
    const fields = random.some(3, () => random.pick(FIELDS).join(random.pick([': ', ':', ':\r\n '])));
    return [`HTTP/1.1 ${status} OK`, ...fields, ...more, '', ''].join(random.pick(['\r\n', '\r\n', '\n']));
  };
  const interim = random.oneIn(5) ? head('103') : '';
  const status = random.pick(STATUSES);
  const rest = random.pick([
    () => `${head(status, 'Content-Length: 2')}ok`,
    () => `${head(status, 'Transfer-Encoding: chunked')}1;a\r\no\r\n1\r\nk\r\n0\r\nA: b\r\n\r\n`,
    () => `${head(status)}ok`,
  ])();
  return mangle(random, Buffer.from(interim + rest, 'latin1'));
}

export function http2Reply(random: Random): Buffer {
  const body = frame(FRAME.data, 1, 1, Buffer.from('ok'));
  return framed(random, [...headFrames(random, literal(':status', random.pick(STATUSES))), body]);
}

export function grpcReply(random: Random): Buffer {
  const message = random.pick([SERVING, SERVING, grpcMessage(...random.bytes(12)), ...GZIP_MESSAGES]);
  const encoding = message[0] ? literal('grpc-encoding', 'gzip') : [];
  return framed(random, [
    ...headFrames(random, [0x88, ...literal('content-type', 'application/grpc'), ...encoding]),
    frame(FRAME.data, 0, 1, random.oneIn(4) ? mangle(random, message) : message),
    frame(FRAME.headers, 5, 1, literal('grpc-status', random.pick(['0', '0', '0', '5', 'x']))),
  ]);
}

function headFrames(random: Random, start: number[]): Buffer[] {
  const fields = random.some(2, () => (random.oneIn(3) ? TABLE_USE : literal(...random.pick(FIELDS))));
  const whole = Buffer.from([...start, ...fields.flat()]);
  const block = random.oneIn(4) ? mangle(random, whole) : whole;
  if (!random.oneIn(4)) return [frame(FRAME.headers, 4, 1, block)];
  const cut = random.below(block.length);
  return [frame(FRAME.headers, 0, 1, block.subarray(0, cut)), frame(FRAME.continuation, 4, 1, block.subarray(cut))];
}

/** Puts stray frames among good ones, and then perhaps damages the framing itself. */
function framed(random: Random, good: Buffer[]): Buffer {
  const frames = [frame(FRAME.settings, 0, 0), ...good];
  while (random.oneIn(3)) {
    const payload = random.oneIn(2) ? random.bytes(12) : Buffer.alloc(random.pick([0, 4, 5, 6, 8]), random.below(2));
    const stray = frame(random.below(12), random.pick([0, 1, 4, 5, 8, 0x2d]), random.below(4), payload);
    frames.splice(random.below(frames.length + 1), random.below(2), stray);
  }
  return random.oneIn(3) ? mangle(random, Buffer.concat(frames)) : Buffer.concat(frames);
}

/** Makes up to three edits. */
export function mangle(random: Random, original: Buffer): Buffer {
  let bytes = original;
  for (let edits = random.below(4); edits > 0; edits--) {
    const at = random.below(bytes.length);
    const piece = bytes.subarray(at, at + 1 + random.below(16));
    const [removed, added] = random.pick<() => [number, Buffer]>([
      () => [1, Buffer.of(random.pick(TELLING_BYTES))],
      () => [1, Buffer.of((piece[0] ?? 0) ^ (1 << random.below(8)))],
      () => [0, random.bytes(8)],
      () => [piece.length, Buffer.alloc(0)],
      () => [bytes.length, Buffer.alloc(0)],
      () => [0, Buffer.alloc(piece.length * (random.oneIn(50) ? 20_000 : 3), piece)],
    ])();
    bytes = Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  }
  return bytes;
}
