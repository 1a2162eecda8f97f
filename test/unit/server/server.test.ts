// Over loopback, where each of 127.0.0.0/8 is another client's address.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { LARGE_ANSWER_SHARE, MAX_HEAD_BYTES, type ServerLimits } from '../../../src/server/limits.js';
import type { Route } from '../../../src/server/route.js';
import { serve } from '../../../src/server/server.js';
import { sleep, systemClock } from '../../../src/util/clock.js';
import { waitFor } from '../../support/wait-for.js';

const MIB = 2 ** 20;
const OTHER = '127.0.0.2';
const GET = 'GET / HTTP/1.1\r\n\r\n';
const post = (length: number | string, fields = '') => `POST / HTTP/1.1\r\nContent-Length: ${length}\r\n${fields}\r\n`;
const OK: Route = { method: 'GET', answer: () => [200, 'ok'] };
const MEASURE: Route = { method: 'POST', maxBodyBytes: MIB, answer: ({ body }) => [200, `${body.length} bytes`] };
const LIMITS: ServerLimits = {
  requestMs: 60_000,
  idleMs: 600_000,
  connections: { perSource: 8, total: 8 },
  cpuMs: { perSource: 1000, total: 1000 },
};

async function serving(route: Route, limits: Partial<ServerLimits> = {}) {
  const [errors, sockets] = [[] as unknown[], [] as Socket[]];
  const server = await serve({
    address: { host: '127.0.0.1', port: 0 },
    routes: new Map([['/', route]]),
    limits: { ...LIMITS, ...limits },
    clock: systemClock,
    onError: (error) => errors.push(error),
  });
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    return server.close();
  });
  const { port } = server.address();
  const send = (request: string, localAddress = '127.0.0.1') => {
    const socket = connect({ port, host: '127.0.0.1', localAddress, noDelay: true }).on('error', () => undefined);
    sockets.push(socket);
    socket.write(request);
    return socket;
  };
  return { server, port, errors, send };
}

const replyTo = async (socket: Socket) => String(await once(socket, 'data'));

it('hangs up on a request that never ends', async () => {
  const { send } = await serving(OK, { requestMs: 500 });
  expect(await text(send('GET / HTTP/1.1\r\n'))).toMatch(/^HTTP\/1.1 408/);
});

it('reports a route that throws, and does not tell the client why', async () => {
  const error = new Error('secret');
  const { port, errors } = await serving({ method: 'GET', answer: () => Promise.reject(error) });
  const reply = await fetch(`http://127.0.0.1:${port}/`);
  expect([reply.status, await reply.text(), errors]).toEqual([500, 'internal error: see the log\n', [error]]);
});

it.each([
  [400, 'POST /\r\n\r\n'],
  [400, 'POST / HTTP/1.1\n\n'],
  [400, '\x16\x03\x01'],
  [400, post('-1')],
  [400, post(1, 'Content-Length: 2\r\n')],
  [400, post(1, 'A: b\r\n folded\r\n')],
  [400, post(1, 'A: b\nC: d\r\n')],
  [411, post(1, 'Transfer-Encoding: chunked\r\n')],
  [413, post(MIB + 1)],
  [413, post('9'.repeat(400))],
  [431, post(1, `A: ${'a'.repeat(MAX_HEAD_BYTES)}\r\n`)],
])('answers %i to case %#, and hangs up', async (status, request) => {
  const { send } = await serving(MEASURE);
  expect(await text(send(request))).toMatch(`HTTP/1.1 ${status} `);
});

it('answers HEAD with no body, and hangs up on HTTP/1.0', async () => {
  const { send } = await serving(OK);
  expect(await text(send('HEAD / HTTP/1.0\r\n\r\n'))).toMatch(/Content-Length: 2\r\nConnection: close\r\n\r\n$/);
});

it.each([
  ['HTTP/1.0', 200_000],
  ['HTTP/1.1', 200_000],
  ['HTTP/1.1', 2],
])(
  'gives its whole answer to a client that ends its side after a request in %s, for %i bytes',
  async (version, size) => {
    const page = 'a'.repeat(size);
    const { send } = await serving({ method: 'GET', answer: () => sleep(systemClock, 20).then(() => [200, page]) });
    let reply = '';
    const socket = send(`GET / ${version}\r\n\r\n`).end();
    await new Promise((resolve) => socket.on('data', (bytes) => (reply += String(bytes))).on('close', resolve));
    expect(reply.split('\r\n\r\n')[1]?.length).toBe(size);
  },
);

it('reads a request wherever it is split, and then the next', async () => {
  const { send } = await serving(MEASURE);
  const [socket, request] = [send(''), `${post(3)}abc`];
  for (let at = 1; at < request.length; at++) {
    socket.write(request.slice(0, at));
    // By the time that this is answered, the first part has been read.
    await text(send(post(0, 'Connection: close\r\n')));
    socket.write(request.slice(at));
    expect(await replyTo(socket)).toMatch(/keep-alive\r\n\r\n3 bytes$/);
  }
});

it('answers only the first of 5 MB of pipelined requests', async () => {
  const answer = vi.fn<Route['answer']>(() => [200, 'ok']);
  const { send } = await serving({ method: 'GET', answer });
  expect(await text(send(GET.repeat(5_000_000 / GET.length)))).toMatch(/Connection: close\r\n\r\nok$/);
  expect(answer).toHaveBeenCalledOnce();
});

it("drops a crowding address's connections, and not another's older one", async () => {
  const { send } = await serving(OK);
  const kept = send(GET, OTHER);
  await replyTo(kept);
  const crowd = Array.from({ length: 50 }, () => send('').resume());
  await waitFor('the crowd to thin', () => crowd.filter((socket) => !socket.destroyed).length === 7);
  kept.write(GET);
  expect(await replyTo(kept)).toMatch(/ok$/);
});

it("makes an address's second large body wait, but not its small one, nor another's large one", async () => {
  const { send } = await serving(MEASURE);
  const asking = post(MIB, 'Expect: 100-continue\r\n');
  const first = send(asking);
  expect(await replyTo(first)).toMatch('100 Continue');
  const second = send(asking);
  const secondReply = replyTo(second);
  expect(await replyTo(send(post(MIB) + ' '.repeat(MIB), OTHER))).toMatch(`${MIB} bytes`);
  expect(await replyTo(send(post(2, 'Expect: 100-continue\r\n')))).toMatch('100 Continue');
  expect(second.bytesRead).toBe(0);
  first.destroy();
  expect(await secondReply).toMatch('100 Continue');
});

it('keeps no more large answers for an address than its share', async () => {
  const page = Buffer.alloc(LARGE_ANSWER_SHARE.perSource);
  const { send } = await serving({ method: 'GET', answer: () => [200, page] });
  const unread = send(GET);
  await once(unread, 'readable');
  expect((await text(send(GET))).length).toBeGreaterThan(page.length);
  await text(unread).catch(() => '');
  expect(unread.bytesRead).toBeLessThan(page.length);
});

it('closes once the request that has begun is answered', async () => {
  const { send, server } = await serving(MEASURE);
  const [idle, busy] = [send(post(0)), send(post(1, 'Expect: 100-continue\r\n'))];
  await Promise.all([replyTo(idle), replyTo(busy)]);
  const closed = server.close();
  busy.write('a');
  expect(await text(busy)).toMatch(/Connection: close\r\n\r\n1 bytes$/);
  await closed;
});
