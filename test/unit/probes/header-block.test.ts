// The HPACK code against an independent one: nghttp2, as the server in node:http2.
import type { IncomingHttpHeaders } from 'node:http2';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exchange } from '../../../src/http2/exchange.js';
import { BlockDecoder, type Field, type Headers } from '../../../src/http2/header-block.js';
import { requestFrames } from '../../../src/http2/request-frames.js';
import { StreamConnection } from '../../../src/net/connection.js';
import { dial, withServer } from '../../support/probes/loopback.js';
import { h2Server, literal } from '../../support/probes/servers.js';

const PSEUDO: Field[] = [
  [':method', 'GET'],
  [':scheme', 'http'],
  [':authority', 'app'],
  [':path', '/'],
];
// Mostly letters, or the server would not think Huffman's code worth using.
const character = fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom('a', 'e', '0', '1') },
  fc.integer({ min: 0x21, max: 0xff }).map((code) => (code === 0x7f ? 'a' : String.fromCharCode(code))),
);
const value = fc
  .tuple(fc.string({ unit: character, minLength: 1, maxLength: 140, size: 'max' }), fc.constantFrom(1, 1, 1, 130))
  .map(([text, times]) => text.repeat(times));

test('fields go to a server and come back whole, through its table and its Huffman code', async () => {
  const server = h2Server((stream, request) => {
    const echo: IncomingHttpHeaders = { a: request['a'], b: request['b'] };
    stream.additionalHeaders({ ':status': 103, ...echo });
    stream.respond({ ':status': 200, ...echo }, { endStream: true });
  });
  await withServer(server, async (port) => {
    const property = fc.asyncProperty(value, value, async (a, b) => {
      const socket = await dial({ address: '127.0.0.1', port });
      let head!: Headers;
      await exchange(
        new StreamConnection(socket),
        { frames: requestFrames([...PSEUDO, ['a', a], ['b', b]]), wanted: ['a', 'b'] },
        { onHead: (_, headers) => !(head = headers), onData: () => false, onEnd: () => undefined },
      );
      socket.destroy();
      expect([head.first('a'), head.first('b')]).toEqual([a, b]);
    });
    await fc.assert(property, { seed: 7541, numRuns: 300 });
  });
});

test('a short block that expands past the limit is refused', () => {
  const addedToTable = [0x40, ...literal('a', 'b'.repeat(126)).slice(1)];
  const block = (references: number) => Buffer.from([...addedToTable, ...Array<number>(references).fill(0xbe)]);
  // Each field counts for 159 bytes.
  expect(new BlockDecoder(['a']).decode(block(1647))?.first('a')).toHaveLength(126);
  expect(() => new BlockDecoder(['a']).decode(block(1648))).toThrow("the reply's head is over 256 KiB");
});
