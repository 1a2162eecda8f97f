// HTTP/2 replies as bytes, for what no library will send. All are on the first stream.
import { FRAME, frame } from '../probes/servers.js';

export type Field = readonly [name: string, value: string];

const END_STREAM = 1;
const END_HEADERS = 4;
const MAX_FRAME_BYTES = 16_384;

export const STATUS_200: Field = [':status', '200'];
export const SETTINGS_ACK = frame(FRAME.settings, 1, 0);

/** An HPACK string: its length as an integer with a 7-bit prefix, then its bytes. */
function hpackString(text: string): Buffer {
  const length = [Math.min(text.length, 127)];
  if (text.length >= 127) {
    let rest = text.length - 127;
    for (; rest >= 128; rest >>= 7) length.push(128 | (rest & 127));
    length.push(rest);
  }
  return Buffer.concat([Buffer.from(length), Buffer.from(text, 'latin1')]);
}

/** Each field spelled out. With `indexed`, the peer also keeps it in its table. */
export function headerBlock(fields: readonly Field[], { indexed = false } = {}): Buffer {
  const kind = Buffer.from([indexed ? 0x40 : 0]);
  return Buffer.concat(fields.flatMap(([name, value]) => [kind, hpackString(name), hpackString(value)]));
}

function split(bytes: Buffer): Buffer[] {
  const count = Math.ceil(bytes.length / MAX_FRAME_BYTES);
  return Array.from({ length: count }, (_, i) => bytes.subarray(i * MAX_FRAME_BYTES, (i + 1) * MAX_FRAME_BYTES));
}

export function headerFrames(block: Buffer, { endStream = false } = {}): Buffer {
  const frames = split(block).map((part, index, parts) => {
    const flags = (index === 0 && endStream ? END_STREAM : 0) | (index === parts.length - 1 ? END_HEADERS : 0);
    return frame(index === 0 ? FRAME.headers : FRAME.continuation, flags, 1, part);
  });
  return Buffer.concat(frames);
}

/** `body` must fit in one frame. */
export function wholeReply(block: Buffer, body = 'ok'): Buffer {
  return Buffer.concat([headerFrames(block), frame(FRAME.data, END_STREAM, 1, Buffer.from(body))]);
}
