#!/usr/bin/env node
// What a pod's author can put in the relay's place. MODE chooses how it misbehaves.
import { Buffer } from 'node:buffer';
import { writeSync } from 'node:fs';

const [STARTED, FAILED, DATA] = [16, 17, 19];
const MARK = 'words of the tenant';

function frame(type, stream, second, payload = '') {
  const header = Buffer.alloc(16);
  header[0] = type;
  header.writeUInt16LE(payload.length, 2);
  header.writeUInt32LE(stream, 4);
  header.writeUInt32LE(second, 12);
  return Buffer.concat([header, Buffer.from(payload)]);
}

function repeat(fd, bytes, times) {
  for (let count = 0; count < times; count++) writeSync(fd, bytes);
}

const onceAsked = (act) => process.stdin.once('data', act);

const MODES = {
  garbage: () => repeat(1, `${MARK} \u001b[2J`.repeat(1000), 1000),
  flood: () => repeat(1, Buffer.concat(Array(1000).fill(frame(DATA, 99, 0, MARK))), 100_000),
  drip: () =>
    onceAsked(() => [...frame(DATA, 1, 0, 'x'.repeat(16_000))].forEach((byte) => writeSync(1, Buffer.of(byte)))),
  noisy: () => repeat(2, MARK.repeat(1000), 10_000),
  words: () => onceAsked(() => writeSync(1, frame(FAILED, 1, 1, MARK))),
};

// It claims to be the node's first process.
writeSync(1, frame(STARTED, 0, 1));
MODES[process.env.MODE]();
process.stdin.resume();
