// Servers that never stop, or talk nonsense. Vitest fails the run on any uncaught error that one of them causes.
import net from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Endpoint } from '../../../src/net/pod-transport.js';
import type { Handler } from '../../../src/probes/types.js';
import { makeKeys } from '../../support/probes/keys.js';
import { dial, httpGet, probe, probePort, withServer } from '../../support/probes/loopback.js';
import {
  flood,
  FRAME,
  frame,
  H2_HEAD,
  h2Server,
  onRequest,
  rawH2Server,
  respond,
} from '../../support/probes/servers.js';

const keys = await makeKeys();
const RUNS = { seed: 20_190, numRuns: 100 };
const CHUNKED = 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n';

/** The attempt must end by itself, long before its deadline, having read a bounded number of bytes. */
async function expectCutOff(handler: Handler, server: net.Server) {
  let socket!: net.Socket;
  const options = { dial: async (endpoint: Endpoint) => (socket = await dial(endpoint)) };
  expect(await probe(handler, server, options)).toMatchObject({
    ok: false,
    kind: 'bad-answer',
  });
  expect(socket.destroyed).toBe(true);
  expect(socket.bytesRead).toBeLessThan(640 * 1024);
}

test.each([
  ['interim replies', '', 'HTTP/1.1 100\n\n'],
  ['status line', 'HTTP/1.1 200 ', 'a'],
  ['headers', 'HTTP/1.1 200 OK\r\n', 'Location:a\n'],
  ['folded header', 'HTTP/1.1 200 OK\r\nLocation: a\r\n', ' \n'],
  ['chunk extension', `${CHUNKED}1;`, 'a'],
  ['chunks that are mostly extension', CHUNKED, `1;${'a'.repeat(100)}\r\na\r\n`],
  ['trailers', `${CHUNKED}0\r\n`, 'A: b\r\n'],
])('HTTP/1: endless %s', async (_, start, repeated) => {
  const answer = (socket: net.Socket) => socket.write(start, () => flood(socket, repeated));
  await expectCutOff(httpGet(), net.createServer(onRequest(answer)));
});

describe.each<[string, Handler, boolean]>([
  ['h2c', httpGet({ protocol: 'HTTP2' }), false],
  ['h2', httpGet({ scheme: 'HTTPS' }), true],
  ['gRPC', { kind: 'grpc', service: '' }, false],
])('%s', (_, handler, secure) => {
  const NOTHING = Buffer.alloc(0);
  const serving = (answer: (socket: net.Socket) => void) => rawH2Server(answer, secure ? keys : undefined);

  test.each([
    ['unknown frames', NOTHING, frame(FRAME.unknown, 0, 0)],
    ['SETTINGS', NOTHING, frame(FRAME.settings, 0, 0)],
    ['PING', NOTHING, frame(FRAME.ping, 0, 0, Buffer.alloc(8))],
    ['GOAWAY', NOTHING, frame(FRAME.goAway, 0, 0, [0, 0, 0, 1, 0, 0, 0, 0])],
    ['interim replies', NOTHING, frame(FRAME.headers, 4, 1, [8, 3, ...Buffer.from('103')])],
    ['CONTINUATION', frame(FRAME.headers, 0, 1, [0x88]), frame(FRAME.continuation, 0, 1)],
    ['empty DATA', H2_HEAD, frame(FRAME.data, 0, 1)],
    ['padding', H2_HEAD, frame(FRAME.data, 8, 1, [200, ...Buffer.alloc(200)])],
  ])('endless %s', async (_, start, repeated) => {
    await expectCutOff(
      handler,
      serving((socket) => socket.write(start, () => flood(socket, repeated))),
    );
  });

  test('any frames end in a verdict', async () => {
    const payload = fc.oneof(
      fc.uint8Array({ maxLength: 10 }),
      fc.constantFrom([], [0x88], [0, 0, 0, 0], [0, 0, 0, 8], [0, 0, 0, 2, 0x82], [0, 0, 0, 1, 0, 0, 0, 0]),
    );
    const anyFrame = fc
      .tuple(fc.nat(12), fc.constantFrom(0, 1, 4, 5, 8), fc.nat(2), payload)
      .map((parts) => frame(...parts));
    const frames = fc.array(fc.oneof(fc.constant(H2_HEAD), anyFrame), { maxLength: 5 });
    let bytes = NOTHING;
    await withServer(
      serving((socket) => socket.setNoDelay().end(bytes)),
      async (port) => {
        const property = fc.asyncProperty(frames, async (sent) => {
          bytes = Buffer.concat(sent);
          expect(await probePort(handler, port)).not.toMatchObject({ kind: 'timeout' });
        });
        await fc.assert(property, secure ? { ...RUNS, numRuns: 30 } : RUNS);
      },
    );
  });
});

test('a TLS connection that breaks at any byte ends in a verdict', async () => {
  await withServer(h2Server(respond(200), keys), async (port) => {
    const property = fc.asyncProperty(fc.nat(2500), fc.constantFrom('end', 'reset', 'garble'), async (at, how) => {
      const relay = net.createServer({ noDelay: true }, (client) => {
        const server = net.connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => undefined);
        client.on('close', () => server.destroy()).pipe(server);
        server.on('data', (chunk: Buffer) => {
          const kept = chunk.subarray(0, Math.max(0, at - server.bytesRead + chunk.length));
          if (kept.length === chunk.length) client.write(chunk);
          else if (how === 'reset') client.write(kept, () => client.resetAndDestroy());
          else client.end(how === 'end' ? kept : Buffer.concat([kept, chunk]));
        });
      });
      expect(await probe(httpGet({ scheme: 'HTTPS' }), relay)).not.toMatchObject({ kind: 'timeout' });
    });
    await fc.assert(property, { ...RUNS, numRuns: 60 });
  });
});
