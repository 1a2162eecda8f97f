// The agent's side of native/helper/frame.h, which says what each field means.

export const HEADER_BYTES = 16;
export const MAX_PAYLOAD = 16 * 1024;
export const SEND_WINDOW = 16 * 1024;
export const RECEIVE_WINDOW = 32 * 1024;
export const MIN_DATA_COST = 256;
export const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export const TO_HELPER = { open: 1, send: 2, credit: 3, proceed: 4, finish: 5, close: 6, read: 7, beat: 8 } as const;
export const READABLE = { secret: 0, tcpTable: 1, tcp6Table: 2 } as const;
export const OPEN_FLAG = { onlyKnock: 1, tellConnect: 2 } as const;
export const FROM_HELPER = {
  started: 16,
  failed: 17,
  connected: 18,
  data: 19,
  end: 20,
  taken: 21,
  timedOut: 22,
  queue: 23,
} as const;
export const PEER = { found: 0, onlyListener: 1, noSocket: 2 } as const;

export const NO_PAYLOAD = Buffer.alloc(0);

export interface Frame<Payload extends Uint8Array = Buffer> {
  readonly type: number;
  readonly detail: number;
  readonly stream: number;
  readonly first: number;
  readonly second: number;
  readonly payload: Payload;
}

/** A helper has said what no working one does. */
export class BrokenProtocol extends Error {}

export function costOf({ payload }: Frame): number {
  return Math.max(payload.length, MIN_DATA_COST);
}

export function encodeFrames(frames: readonly Frame<Uint8Array>[]): Buffer {
  let at = 0;
  for (const { payload } of frames) at += HEADER_BYTES + payload.length;
  const bytes = Buffer.allocUnsafe(at);
  at = 0;
  for (const { type, detail, stream, first, second, payload } of frames) {
    bytes[at] = type;
    bytes[at + 1] = detail;
    bytes.writeUInt16LE(payload.length, at + 2);
    bytes.writeUInt32LE(stream, at + 4);
    bytes.writeUInt32LE(first, at + 8);
    bytes.writeUInt32LE(second, at + 12);
    bytes.set(payload, at + HEADER_BYTES);
    at += HEADER_BYTES + payload.length;
  }
  return bytes;
}

/** Splits a byte stream into frames. It holds one frame at most, and its time is linear wherever the bytes are split. */
export class FrameReader {
  readonly #onFrame: (frame: Frame) => void;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #payload = NO_PAYLOAD;
  /** Of the header, and then of the payload. */
  #filled = 0;

  constructor(onFrame: (frame: Frame) => void) {
    this.#onFrame = onFrame;
  }

  /** It copies what it needs, so `bytes` may be used again. Throws a BrokenProtocol. */
  push(bytes: Buffer, start: number, end: number): void {
    const header = this.#header;
    for (let at = start; at < end;) {
      if (this.#filled < HEADER_BYTES) {
        while (this.#filled < HEADER_BYTES && at < end) header[this.#filled++] = bytes[at++] ?? 0;
        if (this.#filled < HEADER_BYTES) return;
        const length = header.readUInt16LE(2);
        if (length > MAX_PAYLOAD) throw new BrokenProtocol('a frame is too long');
        this.#payload = length === 0 ? NO_PAYLOAD : Buffer.allocUnsafe(length);
      }
      const payload = this.#payload;
      const copied = payload.length === 0 ? 0 : bytes.copy(payload, this.#filled - HEADER_BYTES, at, end);
      at += copied;
      this.#filled += copied;
      if (this.#filled < HEADER_BYTES + payload.length) return;
      this.#filled = 0;
      this.#payload = NO_PAYLOAD;
      this.#onFrame({
        type: header.readUInt8(0),
        detail: header.readUInt8(1),
        stream: header.readUInt32LE(4),
        first: header.readUInt32LE(8),
        second: header.readUInt32LE(12),
        payload,
      });
    }
  }
}
