import { Duplex, PassThrough, Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Failure } from '../../../src/net/failure.js';
import { HEAD_LIMIT } from '../../../src/net/head-limit.js';
import { Http1Parser } from '../../../src/probes/http/http1-parser.js';
import type { Head } from '../../../src/probes/http/reply.js';
import { httpGet, probePort } from '../../support/probes/loopback.js';

const RUNS = { seed: 20_190, numRuns: 1000 };

function split(text: string, sizes: number[]): Buffer[] {
  const bytes = Buffer.from(text, 'latin1');
  const pieces: Buffer[] = [];
  for (let start = 0; start < bytes.length; start += pieces.at(-1)!.length) {
    pieces.push(bytes.subarray(start, start + (sizes[pieces.length % sizes.length] ?? bytes.length)));
  }
  return pieces;
}

function parse(text: string, sizes: number[] = []) {
  const heard: { head?: Head; body: string; refusal?: string } = { body: '' };
  const parser = new Http1Parser({
    onHead: (head) => Boolean((heard.head = head)),
    onData: (bytes) => Boolean((heard.body += bytes.toString('latin1'))),
  });
  try {
    if (split(text, sizes).every((piece) => parser.onData(piece))) parser.onEnd();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    heard.refusal = error.message;
  }
  return heard;
}

/** A real socket would merge the pieces as it pleased. */
async function verdictOn(text: string, sizes: number[], contains?: string) {
  const socket = Duplex.from({ readable: Readable.from(split(text, sizes)), writable: new PassThrough() });
  const verdict = await probePort(httpGet({ contains }), 80, { dial: () => Promise.resolve(socket) });
  // The time that it took is no part of the reading.
  return { ...verdict, appMs: undefined };
}

const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1, maxLength: 5 });
const oneOf = (...texts: string[]) => fc.constantFrom(...texts);
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''));
const some = (part: fc.Arbitrary<string>) => fc.array(part, { maxLength: 3 }).map((texts) => texts.join(''));
const lineEnd = oneOf('\r\n', '\n');
const blanks = some(oneOf(' ', '\t'));
const field = joined(
  oneOf('A:', 'a b :', 'Content-Length :', 'Connection: upgrade,', 'Upgrade:', 'Keep-Alive:'),
  some(oneOf('x', ' ', ':', '\xff', '\r\n ', '\n\t')),
  lineEnd,
);
const head = (status: number, framing: fc.Arbitrary<string>) =>
  joined(
    oneOf('HTTP/1.1 ', 'HTTP/2.0  '),
    oneOf(`${status}`, `${status} \0 OK`),
    lineEnd,
    some(field),
    framing,
    lineEnd,
  );

/** Every spelling here is one that Go accepts. */
const goodReply = fc
  .tuple(
    fc.constantFrom(200, 205, 302, 404, 999),
    fc.array(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 4 }),
  )
  .chain(([status, pieces]) => {
    const body = pieces.join('');
    const length = joined(
      oneOf('content-length:'),
      blanks,
      oneOf(`${body.length}`, `00${body.length}`),
      blanks,
      lineEnd,
    );
    const chunks = pieces.map((piece) =>
      joined(oneOf(piece.length.toString(16)), oneOf('', ' ', ';"\0'), oneOf(`\r\n${piece}\r\n`)),
    );
    const framed = fc.oneof(
      joined(
        head(
          status,
          length.chain((line) => oneOf(line, line + line)),
        ),
        oneOf(body),
      ),
      joined(
        head(status, oneOf('Transfer-Encoding: Chunked\n')),
        ...chunks,
        oneOf('0\r\n\r\n', '00 \r\nA : b\r\n\r\n'),
      ),
    );
    const interim = some(fc.constantFrom(100, 102, 199).chain((code) => head(code, oneOf(''))));
    return fc.record({
      status: fc.constant(status),
      body: fc.constant(body),
      framed: joined(interim, framed),
      untilClose: joined(interim, head(status, oneOf('')), oneOf(body)),
    });
  });

const edit = fc.tuple(fc.nat(), fc.nat(2), oneOf('', ' ', '\r', '\n', '\r\n', '\0', ':', ';', '0', 'f', '\xa0'));
const damagedReply = fc.tuple(goodReply, fc.array(edit, { maxLength: 3 })).map(([{ framed }, edits]) =>
  edits.reduce((text, [position, removed, added]) => {
    const at = position % text.length;
    return text.slice(0, at) + added + text.slice(at + removed);
  }, framed),
);

test('it reads the status and body of every reply that Go accepts, wherever it is split', async () => {
  const property = fc.asyncProperty(goodReply, fc.string(), sizes, async ({ status, body, ...reply }, junk, cuts) => {
    for (const text of [reply.framed + junk, reply.untilClose]) {
      expect(await verdictOn(text, cuts, body)).toMatchObject({ ok: status < 400, detail: `HTTP status ${status}` });
    }
  });
  await fc.assert(property, RUNS);
});

test('a reply that declares its length never passes when it is cut short', async () => {
  const property = fc.asyncProperty(goodReply, fc.nat(), sizes, async ({ framed }, position, cuts) => {
    expect(await verdictOn(framed.slice(0, position % framed.length), cuts)).toMatchObject({ ok: false });
  });
  await fc.assert(property, RUNS);
});

test('a damaged reply has the same reading and verdict wherever it is split', async () => {
  const property = fc.asyncProperty(damagedReply, sizes, async (text, cuts) => {
    expect(parse(text, cuts)).toEqual(parse(text));
    expect(await verdictOn(text, cuts)).toEqual(await verdictOn(text, []));
  });
  await fc.assert(property, RUNS);
});

test.each([[[]], [[1]]])('the head limit is exact, in pieces of %j', (cuts) => {
  const headOf = (length: number) => `${'HTTP/1.1 200 OK\r\nA: '.padEnd(length - 4, 'a')}\r\n\r\n`;
  expect(parse(headOf(HEAD_LIMIT), cuts).refusal).toBeUndefined();
  expect(parse(headOf(HEAD_LIMIT + 1), cuts).refusal).toBe("the reply's head is over 256 KiB");
});

test('a reply of many lines is read to its end after a close', async () => {
  expect((await verdictOn(`HTTP/1.1 200 OK\n${'a:\n'.repeat(80_000)}\nok`, [65_536], 'ok')).ok).toBe(true);
});

// A quadratic scan of any of these takes minutes, and so trips the test's timeout.
test.each([
  ['blanks in a value', `Location: a${' '.repeat(250_000)}b`],
  ['blanks in a name', `a${' '.repeat(250_000)}b: c`],
  ['blanks in Trailer', `Transfer-Encoding: chunked\nTrailer: ${' '.repeat(250_000)}a${'\n ,'.repeat(3000)}`],
  ['blanks in a length', `Content-Length: 0${'\n '.repeat(120_000)}`],
  ['zeros in a length', `Content-Length: ${'0'.repeat(250_000)}`],
  ['folded lines', `Location: a${'\n a'.repeat(80_000)}`],
  ['repeated lengths', `${'Content-Length:0\n'.repeat(15_000)}A:`],
])('a head full of %s is read in linear time', (_, fields) => {
  for (let round = 0; round < 5; round++) {
    expect(parse(`HTTP/1.1 200 OK\n${fields}\n\n`, [7]).head?.status).toBe(200);
  }
});
