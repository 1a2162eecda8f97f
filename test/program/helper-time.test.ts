// How the delays of the agent and of its helper bear on a verdict. The helper's clock is the kernel's, so the time is
// real: each delay here is a least, and a busy machine only makes it longer.
import { once } from 'node:events';
import net from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';
import { describe, expect, test } from 'vitest';
import type { HttpHandler } from '../../src/probes/types.js';
import { FROM_HELPER } from '../../src/transport/frames.js';
import { freeze } from '../support/netns/sandbox.js';
import { makeKeys } from '../support/probes/keys.js';
import { httpGet, probe } from '../support/probes/loopback.js';
import { NO_HELPER, stallableHelper } from '../support/probes/real-helper.js';
import { OK, onRequest, play } from '../support/probes/servers.js';
import { waitFor } from '../support/wait-for.js';

const keys = await makeKeys();
const TIMEOUT_MS = 1000;
const PAST_THE_TIMEOUT_MS = 1200;
const UNAVAILABLE = 'HTTP/1.1 503 X\r\nContent-Length: 0\r\n\r\n';
const HTTPS = { scheme: 'HTTPS' } as const;

type Part = 'agent' | 'helper';

async function start(stalled: Part) {
  const { helper, held, stall, resume } = await stallableHelper();
  return {
    held,
    pause: async () => (stalled === 'agent' ? stall() : freeze(helper.pid)),
    goOn: () => (stalled === 'agent' ? resume() : process.kill(helper.pid, 'SIGCONT')),
    probe: (server: net.Server, fields: Partial<HttpHandler> = {}, timeoutMs = TIMEOUT_MS) =>
      probe(httpGet(fields), server, { transport: helper, timeoutMs }),
  };
}

/** A server, and its first socket once that holds a request. */
function holding() {
  const server = net.createServer(onRequest((socket) => server.emit('request', socket)));
  return { server, asked: once(server, 'request').then(([socket]) => socket as net.Socket) };
}

/** A server that begins its side of the handshake only when `shakeHands` is called, once it has the client's hello. */
function holdingTls() {
  const server = net.createServer({ pauseOnConnect: true });
  const secure = tls.createServer(keys).on('tlsClientError', () => undefined);
  const greeted = once(server, 'connection').then(async ([socket]: net.Socket[]) => {
    await once(socket!, 'readable');
    return { socket: socket!, shakeHands: () => secure.emit('connection', socket) };
  });
  return { server, secure, greeted };
}

describe.skipIf(NO_HELPER).each<Part>(['agent', 'helper'])('with the %s stalled', (part) => {
  test.each([
    [OK, true],
    [UNAVAILABLE, false],
  ])('past the timeout, the answer that came meanwhile counts: %j', async (reply, ok) => {
    const [node, { server, asked }] = [await start(part), holding()];
    const verdict = node.probe(server);
    const socket = await asked;
    await node.pause();
    socket.write(reply);
    await sleep(PAST_THE_TIMEOUT_MS);
    node.goOn();
    expect(await verdict).toMatchObject({ ok, detail: `HTTP status ${ok ? 200 : 503}` });
  });

  test('during a TLS handshake, the app still has its time for the request', async () => {
    const [node, { server, secure, greeted }] = [await start(part), holdingTls()];
    secure.on(
      'secureConnection',
      onRequest((socket) => setTimeout(() => socket.end(OK), 50)),
    );
    const verdict = node.probe(server, HTTPS);
    const { shakeHands } = await greeted;
    await node.pause();
    shakeHands();
    await sleep(PAST_THE_TIMEOUT_MS);
    node.goOn();
    expect(await verdict).toMatchObject({ ok: true });
  });

  test.each([
    ['a redirect', 'HTTP/1.1 302 X\r\nLocation: /a\r\nContent-Length: 0\r\n\r\n', ''],
    ['a head that fills every buffer', `HTTP/1.1 200 OK\r\nA: ${'a'.repeat(200_000)}`, '\r\nContent-Length: 0\r\n\r\n'],
  ])('over %s, the app still has its time for the rest', async (_, first, rest) => {
    const [node, { server, asked }] = [await start(part), holding()];
    const verdict = node.probe(server);
    const socket = await asked;
    server.on('request', (next: net.Socket) => setTimeout(() => next.end(OK), 50));
    await node.pause();
    socket.write(first);
    await sleep(PAST_THE_TIMEOUT_MS);
    node.goOn();
    await sleep(50);
    socket.write(rest);
    expect(await verdict).toMatchObject({ ok: true });
  });

  test('a server that hangs up after it was kept waiting for a second is not blamed', async () => {
    const [node, { server, greeted }] = [await start(part), holdingTls()];
    const verdict = node.probe(server, HTTPS, 20_000);
    const { socket, shakeHands } = await greeted;
    await node.pause();
    shakeHands();
    await sleep(PAST_THE_TIMEOUT_MS);
    socket.destroy();
    await sleep(50);
    node.goOn();
    await expect(verdict).rejects.toMatchObject({ cause: 'event_loop_stall' });
  });

  test.each(['', 'HTTP/1.1 408 X\r\n\r\n'])('a server that had its request is blamed for %j', async (lastWords) => {
    const [node, { server, asked }] = [await start(part), holding()];
    const verdict = node.probe(server, {}, 20_000);
    const socket = await asked;
    await node.pause();
    socket.end(lastWords);
    await sleep(PAST_THE_TIMEOUT_MS);
    node.goOn();
    expect(await verdict).toMatchObject({ ok: false, kind: 'hung-up' });
  });
});

describe.skipIf(NO_HELPER)('an app that is late', () => {
  test('has timed out by the time that a stalled agent looks', async () => {
    const [node, { server, asked }] = [await start('agent'), holding()];
    const verdict = node.probe(server);
    await asked;
    await node.pause();
    const { first: appMs } = await waitFor('the timeout', () =>
      node.held.find(({ type }) => type === FROM_HELPER.timedOut),
    );
    node.goOn();
    expect(appMs).toBeGreaterThanOrEqual(TIMEOUT_MS);
    expect(await verdict).toMatchObject({ ok: false, kind: 'timeout', detail: 'timed out waiting for a reply' });
  });

  test('gains nothing by dripping its body', async () => {
    const drip = (socket: net.Socket) => {
      const timer = setInterval(() => socket.write('a'), 2);
      socket.on('close', () => clearInterval(timer)).write('HTTP/1.1 200 OK\r\n\r\n');
    };
    const verdict = await (await start('agent')).probe(net.createServer({ noDelay: true }, onRequest(drip)), {}, 300);
    expect(verdict).toMatchObject({ kind: 'timeout', detail: "timed out waiting for the end of the reply's body" });
  });

  test('gains nothing by redirects', async () => {
    const redirect = 'HTTP/1.1 302 X\nLocation: /\nContent-Length: 0\n\n';
    const slow = net.createServer(onRequest((socket) => setTimeout(() => socket.end(redirect), 200)));
    expect(await (await start('agent')).probe(slow, {}, 500)).toMatchObject({ ok: false, kind: 'timeout' });
  });

  test('is blamed for hanging up late over TLS, where it kept nsprobe waiting', async () => {
    const server = tls.createServer(
      keys,
      onRequest((socket) => setTimeout(() => socket.destroy(), PAST_THE_TIMEOUT_MS)),
    );
    expect(await (await start('agent')).probe(server, HTTPS, 20_000)).toMatchObject({ ok: false, kind: 'hung-up' });
  });
});

test.skipIf(NO_HELPER)('a request leaves, and its reply is fetched, however late the agent is', async () => {
  const node = await start('agent');
  await node.pause();
  const verdict = node.probe(net.createServer(play({ send: OK })));
  await waitFor('the end of the reply', () => node.held.some(({ type }) => type === FROM_HELPER.end));
  node.goOn();
  expect(await verdict).toMatchObject({ ok: true });
});
