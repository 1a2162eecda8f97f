import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished } from 'vitest';
import { type Route, serve } from '../../src/server/server.js';

async function serving(route: Route, requestMs = 60_000) {
  const errors: unknown[] = [];
  const server = await serve({
    address: { host: '127.0.0.1', port: 0 },
    routes: new Map([['/', route]]),
    limits: { requestMs, idleMs: 600_000, connections: 8 },
    createServer,
    onError: (error) => errors.push(error),
  });
  onTestFinished(() => server.close().closeAllConnections());
  return { port: (server.address() as AddressInfo).port, errors };
}

it('hangs up on a request that never ends', async () => {
  const { port } = await serving({ method: 'GET', answer: () => [200, ''] }, 100);
  const socket = connect(port, '127.0.0.1');
  socket.write('GET / HTTP/1.1\r\n');
  expect(await text(socket)).toMatch(/^HTTP\/1.1 408/);
});

it('reports a route that throws, and does not tell the client why', async () => {
  const error = new Error('secret');
  const { port, errors } = await serving({ method: 'GET', answer: () => Promise.reject(error) });
  const reply = await fetch(`http://127.0.0.1:${port}/`);
  expect([reply.status, await reply.text(), errors]).toEqual([500, 'internal error: see the log\n', [error]]);
});
