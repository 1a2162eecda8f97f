// The runtime's side of an exec stream.
import { randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { expect } from 'vitest';
import type { Random } from '../../fuzz/random.js';

const [CONTINUATION, BINARY, CLOSE, PING, FINAL] = [0, 2, 8, 9, 0x80];
const OUTPUT = 1;

function frame(first: number, payload: Buffer): Buffer {
  const { length } = payload;
  const size =
    length < 126
      ? [length]
      : length < 65_536
        ? [126, length >> 8, length]
        : [127, 0, 0, 0, 0, 0, length >> 16, length >> 8, length];
  return Buffer.concat([Buffer.of(first, ...size), payload]);
}

/** Messages for several descriptors, some in two parts with a ping between, and then a close. */
export function anyStream(random: Random): { bytes: Buffer; commandsOutput: Buffer } {
  const [frames, output]: [Buffer[], Buffer[]] = [[], []];
  for (let count = 0; count < 12; count++) {
    const [descriptor, data] = [random.pick([OUTPUT, OUTPUT, 3]), randomBytes(random.pick([0, 1, 124, 125, 70_000]))];
    const message = Buffer.concat([Buffer.of(descriptor), data]);
    const cut = random.below(message.length);
    if (random.oneIn(2)) frames.push(frame(FINAL | BINARY, message));
    else
      frames.push(
        frame(BINARY, message.subarray(0, cut)),
        frame(FINAL | PING, Buffer.of(OUTPUT, 7)),
        frame(FINAL | CONTINUATION, message.subarray(cut)),
      );
    if (descriptor === OUTPUT) output.push(data);
  }
  return {
    bytes: Buffer.concat([...frames, frame(FINAL | CLOSE, Buffer.alloc(0))]),
    commandsOutput: Buffer.concat(output),
  };
}

/** Reads the client's frames until they have brought that many bytes for the command. */
export async function readCommandsInput(stream: Duplex, wanted: number): Promise<Buffer> {
  let [unread, input] = [Buffer.alloc(0), Buffer.alloc(0)];
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    unread = Buffer.concat([unread, chunk as Buffer]);
    while (unread.length >= 4) {
      const [start, length] = unread[1] === (0x80 | 126) ? [8, unread.readUInt16BE(2)] : [6, unread[1]! - 0x80];
      if (unread.length < start + length) break;
      // One whole binary message, with a mask of zeros, for descriptor 0.
      expect([unread[0], unread.readUInt32BE(start - 4), unread[start]]).toEqual([FINAL | BINARY, 0, 0]);
      input = Buffer.concat([input, unread.subarray(start + 1, start + length)]);
      unread = unread.subarray(start + length);
    }
    if (input.length >= wanted) break;
  }
  return input;
}
