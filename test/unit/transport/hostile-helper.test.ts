import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encodeFrames, type Frame, FrameReader, FROM_HELPER } from '../../../src/transport/frames.js';
import { attemptsOnAnyBytes, frameOf, scriptedHelper } from '../../fuzz/helper-bytes.js';
import { Random } from '../../fuzz/random.js';
import { openStream } from '../../support/probes/streams.js';

const APP = { address: '127.0.0.1', port: 80 };
const { data, end, failed, connected, taken, timedOut, started } = FROM_HELPER;
const times = (count: number, frame: Frame) => Array<Frame>(count).fill(frame);

test('frames are read as they were written, wherever the bytes are split', () => {
  const [byte, word] = [fc.nat(255), fc.nat(2 ** 32 - 1)];
  const payload = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes));
  const frame = fc.record({ type: byte, detail: byte, stream: word, first: word, second: word, payload });
  const property = fc.property(fc.array(frame), fc.integer({ min: 1, max: 70 }), (frames, size) => {
    const [bytes, read] = [encodeFrames(frames), [] as Frame[]];
    const reader = new FrameReader((each) => read.push(each));
    for (let at = 0; at < bytes.length; at += size) {
      reader.push(bytes, at, Math.min(at + size, bytes.length));
      bytes.fill(0, at, Math.min(at + size, bytes.length));
    }
    expect(read).toEqual(frames);
  });
  fc.assert(property, { seed: 21, numRuns: 300 });
});

test('any bytes from a helper end in a verdict or an error of the agent', async () => {
  const counts: Record<string, number> = { passed: 0, failed: 0, broken: 0, 'no verdict': 0 };
  for (let seed = 0; seed < 1500; seed++) {
    for (const outcome of await attemptsOnAnyBytes(new Random(seed))) counts[outcome]!++;
  }
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(50);
});

test.each<[string, Frame[]]>([
  ['a frame over the limit', [frameOf(data, { payload: Buffer.alloc(16_385) })]],
  ['empty data', [frameOf(data)]],
  ['bytes that were not asked for', times(4, frameOf(data, { stream: 7, payload: Buffer.alloc(16_384) }))],
  ['endless frames for no stream', times(200, frameOf(end, { stream: 7 }))],
  ['endless timeouts', times(200, frameOf(timedOut))],
  ['a second connect', times(2, frameOf(connected))],
  ['a second start', [frameOf(started)]],
  ['more taken than was sent', [frameOf(taken, { second: 8192 })]],
  ['a step that is not a name', [frameOf(failed, { second: 1, payload: Buffer.from('\u001b[2J') })]],
  ['a step in its own words', [frameOf(failed, { second: 1, payload: Buffer.from('call this number') })]],
  ['an errno that is none', [frameOf(failed, { second: 2 ** 31, payload: Buffer.from('connect') })]],
])('a helper is ended for %s', async (_, frames) => {
  const { helper, say, lost } = await scriptedHelper();
  const { said } = openStream(helper, APP);
  say(encodeFrames(frames));
  await expect(said).rejects.toThrow('the helper broke its protocol');
  expect([helper.alive, lost.length]).toEqual([false, 1]);
});

test('a helper that answers without reading is ended before much has piled up', async () => {
  const { helper, say } = await scriptedHelper({ reads: false });
  let opened = 0;
  while (helper.alive && ++opened < 1000) {
    openStream(helper, APP).stream.write(Buffer.alloc(16_384));
    await nextTurn();
    say(encodeFrames([frameOf(end, { stream: opened })]));
  }
  expect(opened * 16_384).toBeLessThan(2 ** 20);
});

test('a helper that drips a frame is ended long before its last byte', async () => {
  const { helper, say } = await scriptedHelper();
  const { said } = openStream(helper, APP);
  const bytes = encodeFrames([frameOf(data, { payload: Buffer.alloc(16_384) })]);
  let sent = 0;
  while (helper.alive && sent < bytes.length) say(bytes.subarray(sent, ++sent));
  await expect(said).rejects.toThrow('more than it was asked for');
  expect(sent).toBeLessThan(200);
});
