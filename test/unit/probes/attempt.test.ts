import { once } from 'node:events';
import net from 'node:net';
import { describe, expect, test } from 'vitest';
import { AgentError, ConnectError, type PodTransport, type Endpoint } from '../../../src/pod-transport.js';
import type { Handler } from '../../../src/probes/types.js';
import { CLOSED_PORT, dialer, httpGet, probe, probePort, withServer } from '../../probes/loopback.js';
import { OK, onRequest, play } from '../../probes/servers.js';

const HANDLERS: [string, Handler][] = [
  ['HTTP', httpGet()],
  ['HTTPS', httpGet({ scheme: 'HTTPS' })],
  ['h2c', httpGet({ protocol: 'HTTP2' })],
  ['TCP with a text', { kind: 'tcpSocket', contains: 'a' }],
  ['gRPC', { kind: 'grpc', service: '', tls: false }],
  ['gRPC over TLS', { kind: 'grpc', service: '', tls: true }],
];
const TCP: Handler = { kind: 'tcpSocket' };
const LOCALHOST = { hostname: 'localhost', fallbackAddress: '::1' };

const dialerOf = (dial: PodTransport['dial']): PodTransport => ({
  dial,
  knock: (...args) => dial(...args).then(() => undefined),
});
const redirecting = () => net.createServer(play({ send: OK, routes: { '/': 'HTTP/1.1 302 X\nLocation: /a\n\n' } }));

/** Really connects once, and then rejects. */
function failingSecond(error: Error): PodTransport {
  let dials = 0;
  return dialerOf((...args) => (dials++ ? Promise.reject(error) : dialer.dial(...args)));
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

  test("waits past its deadline for the PodTransport, and rejects with the PodTransport's AgentError", async () => {
    const error = new AgentError('helper_unresponsive', 'frozen');
    const frozen = dialerOf(() => new Promise((_, reject) => setTimeout(reject, 30, error)));
    let now = 0;
    await expect(probePort(handler, 80, { dialer: frozen, timeoutMs: 5, clock: () => (now += 2) })).rejects.toBe(error);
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
    const dead = dialerOf(async (...args) => {
      const socket = await dialer.dial(...args);
      await once(socket.destroy(), 'close');
      return socket;
    });
    expect(await probe(handler, net.createServer(), { dialer: dead })).toMatchObject({ ok: false, kind: 'other' });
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

describe('the deadline', () => {
  const slow = () => net.createServer(onRequest((socket) => setTimeout(() => socket.end(OK), 60)));

  test('does not pass while the clock stands still', async () => {
    expect(await probe(httpGet(), slow(), { timeoutMs: 5, clock: () => 0 })).toMatchObject({ ok: true });
  });

  test('may be longer than the longest timer', async () => {
    let readings = 0;
    const clock = () => (readings++, 0);
    expect(await probe(httpGet(), slow(), { timeoutMs: 2 ** 32, clock })).toMatchObject({ ok: true });
    expect(readings).toBeLessThan(10);
  });

  test('does not charge the pod for a socket that the helper handed over late', async () => {
    let now = 0;
    const late = dialerOf((...args) => ((now += 5000), dialer.dial(...args)));
    const verdict = await probe(httpGet(), slow(), { dialer: late, timeoutMs: 1000, clock: () => now });
    expect(verdict).toMatchObject({ ok: true });
  });

  test('is shared by redirects', async () => {
    let now = 0;
    const allowed: number[] = [];
    const recording = dialerOf((endpoint, ms) => (allowed.push(ms), dialer.dial(endpoint, ms)));
    const loop = net.createServer(play({ send: 'HTTP/1.1 302 X\nLocation: /\n\n' }, () => (now += 400)));
    const verdict = await probe(httpGet(), loop, { dialer: recording, timeoutMs: 1000, clock: () => now });
    expect(verdict).toMatchObject({ ok: false, kind: 'timeout' });
    expect(allowed).toEqual([1000, 600, 200]);
  });
});

describe('after a redirect', () => {
  test('an AgentError rejects unchanged', async () => {
    const error = new AgentError('helper_exited', 'gone');
    await expect(probe(httpGet(), redirecting(), { dialer: failingSecond(error) })).rejects.toBe(error);
  });

  test('a refusal is not `refused`, since the app saw a request', async () => {
    const verdict = await probe(httpGet(), redirecting(), { dialer: failingSecond(new ConnectError('ECONNREFUSED')) });
    expect(verdict).toMatchObject({ kind: 'other', detail: 'connection refused, after a redirect' });
  });
});

describe('localhost', () => {
  test('reaches a server on ::1 alone, under the name localhost', async () => {
    let request = '';
    const server = net.createServer(play({ send: OK }, (text) => (request = text)));
    const onlyIPv6 = dialerOf((to, ms) => dialer.dial(to.address === '::1' ? to : { ...to, port: CLOSED_PORT }, ms));
    const verdict = await withServer(
      server,
      (port) => probePort(httpGet(), port, { target: LOCALHOST, dialer: onlyIPv6 }),
      '::1',
    );
    expect(verdict).toMatchObject({ ok: true, endpoint: { address: '::1' } });
    expect(request).toContain(`Host: localhost:${verdict.endpoint.port}\r\n`);
  });

  test.each([
    [['ETIMEDOUT'], '127.0.0.1', 'timeout', 'timed out connecting'],
    [['ECONNRESET'], '127.0.0.1', 'other', 'the connection closed before a complete reply'],
    [['ENETUNREACH'], '127.0.0.1', 'other', 'cannot connect (ENETUNREACH)'],
    [['ECONNREFUSED', 'ECONNREFUSED'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'EADDRNOTAVAIL'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'EAFNOSUPPORT'], '127.0.0.1', 'refused', 'connection refused'],
    [['ECONNREFUSED', 'ETIMEDOUT'], '::1', 'timeout', 'timed out connecting'],
  ])('%j is reported at %s', async (codes, address, kind, detail) => {
    const tried: Endpoint[] = [];
    const failing = dialerOf((endpoint) => Promise.reject(new ConnectError(codes[tried.push(endpoint) - 1]!)));
    const verdict = await probePort(TCP, 80, { target: LOCALHOST, dialer: failing });
    expect(verdict).toEqual({ ok: false, kind, detail, endpoint: { address, port: 80 } });
    expect(tried).toHaveLength(codes.length);
  });

  test('an AgentError from ::1 is not hidden by the refusal', async () => {
    const error = new AgentError('resources', 'no descriptors');
    await expect(probePort(TCP, CLOSED_PORT, { target: LOCALHOST, dialer: failingSecond(error) })).rejects.toBe(error);
  });
});
