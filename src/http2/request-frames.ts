import { HEAD_LIMIT } from '../net/head-limit.js';
import { encodeFrame, FLAG, STANDARD_FRAME_BYTES, TYPE } from './frames.js';
import { encodeBlock, type Field } from './header-block.js';

/** A client's first stream, and the only one that is ever opened. */
export const STREAM = 1;
export const SETTING = { enablePush: 2, initialWindowSize: 4, maxHeaderListSize: 6 } as const;
/** More than is ever read, so the server never has to wait for a WINDOW_UPDATE. */
const WINDOW_BYTES = 2 ** 30;

const OPENING = Buffer.concat([
  Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'),
  encodeFrame(
    TYPE.settings,
    0,
    0,
    Buffer.concat([
      setting(SETTING.enablePush, 0),
      setting(SETTING.initialWindowSize, WINDOW_BYTES),
      setting(SETTING.maxHeaderListSize, HEAD_LIMIT),
    ]),
  ),
  encodeFrame(TYPE.windowUpdate, 0, 0, uint32(WINDOW_BYTES)),
]);

/** All that a client says until it has heard from the server. A body must fit the first window, of 65,535 bytes. */
export function requestFrames(fields: readonly Field[], body?: Buffer): Buffer {
  const head = pieces(encodeBlock(fields)).map(({ bytes, isFirst, isLast }) => {
    const flags = (isLast ? FLAG.endHeaders : 0) | (isFirst && !body ? FLAG.endStream : 0);
    return encodeFrame(isFirst ? TYPE.headers : TYPE.continuation, flags, STREAM, bytes);
  });
  const data = (body ? pieces(body) : []).map(({ bytes, isLast }) =>
    encodeFrame(TYPE.data, isLast ? FLAG.endStream : 0, STREAM, bytes),
  );
  return Buffer.concat([OPENING, ...head, ...data]);
}

function pieces(whole: Buffer): { bytes: Buffer; isFirst: boolean; isLast: boolean }[] {
  const count = Math.ceil(whole.length / STANDARD_FRAME_BYTES);
  return Array.from({ length: count }, (_, index) => ({
    bytes: whole.subarray(index * STANDARD_FRAME_BYTES, (index + 1) * STANDARD_FRAME_BYTES),
    isFirst: index === 0,
    isLast: index === count - 1,
  }));
}

function setting(id: number, value: number): Buffer {
  return Buffer.concat([Buffer.of(0, id), uint32(value)]);
}

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
