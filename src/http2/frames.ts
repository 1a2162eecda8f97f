// The framing of HTTP/2, from RFC 9113.
import { ByteQueue } from '../net/byte-queue.js';

export const TYPE = {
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
} as const;

export const FLAG = { ack: 0x1, endStream: 0x1, endHeaders: 0x4, padded: 0x8, priority: 0x20 } as const;

/** The largest payload that every peer must accept. Like kubelet, we accept no more. */
export const STANDARD_FRAME_BYTES = 16_384;
const HEADER_BYTES = 9;

export interface Frame {
  readonly type: number;
  readonly flags: number;
  readonly stream: number;
  readonly payload: Buffer;
}

/** The peer broke the protocol. */
export class ProtocolError extends Error {}

export function encodeFrame(type: number, flags: number, stream: number, payload: Uint8Array): Buffer {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  bytes.writeUIntBE(payload.length, 0, 3);
  bytes.writeUInt8(type, 3);
  bytes.writeUInt8(flags, 4);
  bytes.writeUInt32BE(stream, 5);
  bytes.set(payload, HEADER_BYTES);
  return bytes;
}

/** Cuts a connection's bytes into frames. It holds the one frame that is incomplete, and only what has come of it. */
export class FrameSplitter {
  readonly #partial = new ByteQueue();
  /** How long the partial frame must be before it is worth another look. */
  #neededBytes = 0;

  /** Calls `onFrame` until it returns false, and then returns false too. */
  push(chunk: Buffer, onFrame: (frame: Frame) => boolean): boolean {
    let bytes = chunk;
    if (this.#partial.length > 0) {
      this.#partial.append(chunk);
      if (this.#partial.length < this.#neededBytes) return true;
      bytes = this.#partial.take();
    }
    for (let at = 0; at < bytes.length; at += this.#neededBytes) {
      const hasHeader = bytes.length - at >= HEADER_BYTES;
      this.#neededBytes = HEADER_BYTES + (hasHeader ? bytes.readUIntBE(at, 3) : 0);
      if (this.#neededBytes > HEADER_BYTES + STANDARD_FRAME_BYTES) throw new ProtocolError();
      if (bytes.length - at < this.#neededBytes) {
        this.#partial.append(bytes, at);
        break;
      }
      const frame = {
        type: bytes.readUInt8(at + 3),
        flags: bytes.readUInt8(at + 4),
        stream: readUInt31(bytes, at + 5),
        payload: bytes.subarray(at + HEADER_BYTES, at + this.#neededBytes),
      };
      if (!isWellFormed(frame)) throw new ProtocolError();
      if (!onFrame(frame)) return false;
    }
    return true;
  }
}

function isWellFormed({ type, flags, stream, payload: { length } }: Frame): boolean {
  switch (type) {
    case TYPE.data:
    case TYPE.headers:
    case TYPE.continuation:
      return stream !== 0;
    case TYPE.priority:
      return stream !== 0 && length === 5;
    case TYPE.reset:
      return stream !== 0 && length === 4;
    case TYPE.settings:
      return stream === 0 && (flags & FLAG.ack ? length === 0 : length % 6 === 0);
    case TYPE.ping:
      return stream === 0 && length === 8;
    case TYPE.goAway:
      return stream === 0 && length >= 8;
    case TYPE.windowUpdate:
      return length === 4;
    default:
      // Pushes are turned off, and frames of unknown types are to be ignored.
      return type !== TYPE.pushPromise;
  }
}

/** The payload of a DATA or HEADERS frame, without its padding and priority. */
export function contentOf({ type, flags, payload }: Frame): Buffer {
  const isPadded = (flags & FLAG.padded) !== 0;
  const start = (isPadded ? 1 : 0) + (type === TYPE.headers && flags & FLAG.priority ? 5 : 0);
  const end = payload.length - (isPadded ? (payload[0] ?? 0) : 0);
  if (start > end) throw new ProtocolError();
  return payload.subarray(start, end);
}

/** A stream's number or a window's size, whose top bit is reserved. */
export function readUInt31(bytes: Buffer, at: number): number {
  return bytes.readUInt32BE(at) & 0x7fff_ffff;
}
