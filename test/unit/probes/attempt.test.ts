import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, test, vi } from 'vitest';
import { ConnectError, type Endpoint } from '../../../src/net/pod-transport.js';
import type { Handler } from '../../../src/probes/types.js';
import { AgentError } from '../../../src/util/agent-error.js';
import { FakeClock } from '../../support/fake-clock.js';
import { CLOSED_PORT, dial, httpGet, probe, probePort, withServer } from '../../support/probes/loopback.js';
import { type Dial, overSockets } from '../../support/probes/over-sockets.js';
import { OK, play } from '../../support/probes/servers.js';

const HANDLERS: [string, Handler][] = [
  ['HTTP', httpGet()],
  ['HTTPS', httpGet({ scheme: 'HTTPS' })],
  ['h2c', httpGet({ protocol: 'HTTP2' })],
  ['TCP with a text', { kind: 'tcpSocket', contains: 'a' }],
  ['gRPC', { kind: 'grpc', service: '' }],
  ['gRPC over TLS', { kind: 'grpc', service: '', tls: {} }],
];
const TCP: Handler = { kind: 'tcpSocket' };
const LOCALHOST = { hostname: 'localhost', fallbackAddress: '::1' };

const redirecting = () => net.createServer(play({ send: OK, routes: { '/': 'HTTP/1.1 302 X\nLocation: /a\n\n' } }));

/** Really connects once, and then rejects. */
function failingSecond(error: Error): Dial {
  let dials = 0;
  return (endpoint) => (dials++ ? Promise.reject(error) : dial(endpoint));
}

describe.each([...HANDLERS, ['TCP', TCP] as const])('%s', (_, handler) => {
  test('reports a refusal', async () => {
    expect(await probePort(handler, CLOSED_PORT)).toEqual({
      ok: false,
      kind: 'refused',
      detail: 'connection refused',
      endpoint: { address: '127.0.0.1', port: CLOSED_PORT },
    });
  });

  test("waits past its deadline for the transport, and rejects with the transport's AgentError", async () => {
    const error = new AgentError('helper_unresponsive', 'frozen');
    const clock = new FakeClock();
    const frozen = () => clock.advance(30).then(() => Promise.reject(error));
    await expect(probePort(handler, 80, { dial: frozen, timeoutMs: 5, clock })).rejects.toBe(error);
  });
});

describe.each(HANDLERS)('%s', (_, handler) => {
  test('times out on a silent server, and closes its socket', async () => {
    const server = net.createServer((socket) => socket.resume());
    const closed = once(server, 'connection').then(([socket]) => once(socket as net.Socket, 'close'));
    await withServer(server, async (port) => {
      expect(await probePort(handler, port, { timeoutMs: 50 })).toMatchObject({ ok: false, kind: 'timeout' });
      await closed;
    });
  });

  test('fails at once on a socket that is already dead', async () => {
    const dead = async (endpoint: Endpoint) => {
      const socket = await dial(endpoint);
      await once(socket.destroy(), 'close');
      return socket;
    };
    expect(await probe(handler, net.createServer(), { dial: dead })).toMatchObject({ ok: false, kind: 'hung-up' });
  });

  test('ends at once when it is called off, and closes its socket', async () => {
    const attempts = new AbortController();
    const server = net.createServer((socket) => socket.resume());
    const closed = once(server, 'connection').then(([socket]) => {
      attempts.abort(new Error('called off'));
      return once(socket as net.Socket, 'close');
    });
    await withServer(server, async (port) => {
      await expect(probePort(handler, port, { signal: attempts.signal })).rejects.toThrow('called off');
      await closed;
    });
  });

  test('words a reset as it does a close', async () => {
    const after = (end: (socket: net.Socket) => void) =>
      probe(
        handler.kind === 'tcpSocket' ? { ...handler, send: 'a' } : handler,
        net.createServer((socket) => socket.once('data', () => end(socket))),
      );
    const closed = await after((socket) => socket.end());
    expect(await after((socket) => socket.resetAndDestroy())).toMatchObject({ ok: false, detail: closed.detail });
  });
});

describe('after a redirect', () => {
  test('an AgentError rejects unchanged', async () => {
    const error = new AgentError('helper_exited', 'gone');
    await expect(probe(httpGet(), redirecting(), { dial: failingSecond(error) })).rejects.toBe(error);
  });

  test('a refusal is not `refused`, since the app saw a request', async () => {
    const verdict = await probe(httpGet(), redirecting(), {
      dial: failingSecond(new ConnectError('ECONNREFUSED')),
    });
    expect(verdict).toMatchObject({ kind: 'bad-answer', detail: 'connection refused, after a redirect' });
  });
});

describe('localhost', () => {
  test('reaches a server on ::1 alone, under the name localhost', async () => {
    let request = '';
    const server = net.createServer(play({ send: OK }, (text) => (request = text)));
    const onlyIPv6 = (to: Endpoint) => dial(to.address === '::1' ? to : { ...to, port: CLOSED_PORT });
    const verdict = await withServer(
      server,
      (port) => probePort(httpGet(), port, { target: LOCALHOST, dial: onlyIPv6 }),
      '::1',
    );
    expect(verdict).toMatchObject({ ok: true, endpoint: { address: '::1' } });
    expect(request).toContain(`Host: localhost:${verdict.endpoint.port}\r\n`);
  });

  test.each([
    [['ETIMEDOUT'], '127.0.0.1', 'timeout', 'timed out connecting'],
    [['ECONNRESET'], '127.0.0.1', 'hung-up', 'the connection closed before a complete reply'],
    [['ENETUNREACH'], '127.0.0.1', 'bad-answer', 'cannot connect (ENETUNREACH)'],
    [['ECONNREFUSED', 'ECONNREFUSED'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'EADDRNOTAVAIL'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'EAFNOSUPPORT'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'ETIMEDOUT'], '::1', 'timeout', 'timed out connecting'],
  ])('%j is reported at %s', async (codes, address, kind, detail) => {
    const tried: Endpoint[] = [];
    const failing = (endpoint: Endpoint) => Promise.reject(new ConnectError(codes[tried.push(endpoint) - 1]!));
    const verdict = await probePort(TCP, 80, { target: LOCALHOST, dial: failing });
    expect(verdict).toEqual({ ok: false, kind, detail, endpoint: { address, port: 80 } });
    expect(tried).toHaveLength(codes.length);
  });

  test('an AgentError from ::1 is not hidden by the refusal', async () => {
    const error = new AgentError('resources', 'no descriptors');
    await expect(probePort(TCP, CLOSED_PORT, { target: LOCALHOST, dial: failingSecond(error) })).rejects.toBe(error);
  });
});

test('redirects share one timeout', async () => {
  const clock = new FakeClock();
  const transport = overSockets(dial, clock);
  const open = vi.spyOn(transport, 'open');
  const loop = net.createServer(play({ send: 'HTTP/1.1 302 X\nLocation: /\n\n' }, () => clock.stall(4000)));
  expect(await probe(httpGet(), loop, { transport, clock, timeoutMs: 10_000 })).toMatchObject({ kind: 'timeout' });
  expect(open.mock.calls.map(([{ timeoutMs }]) => timeoutMs)).toEqual([10_000, 6000, 2000]);
});
