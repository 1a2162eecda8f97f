// How the agent's own delays bear on a verdict. The sockets are real, and the time is not.
import { once } from 'node:events';
import net from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import type { PodTransport } from '../../../src/net/pod-transport.js';
import type { HttpHandler } from '../../../src/probes/types.js';
import { FakeClock } from '../../support/fake-clock.js';
import { makeKeys } from '../../support/probes/keys.js';
import { httpGet, probe, transport } from '../../support/probes/loopback.js';
import { OK, onRequest, play, tlsServer } from '../../support/probes/servers.js';

const keys = await makeKeys();
const TIMEOUT_MS = 10_000;
const UNAVAILABLE = 'HTTP/1.1 503 X\r\nContent-Length: 0\r\n\r\n';

class StarvedAgent {
  readonly clock = new FakeClock();
  /** The timeout of each connect. */
  readonly allowed: number[] = [];
  #stalledMs = 0;

  stall(ms: number): void {
    this.clock.stall(ms);
    this.#stalledMs += ms;
  }

  /** `dialMs` is how long each socket takes to reach the agent, and `connectMs` the app's part of that. */
  probe(
    server: net.Server,
    { dialMs = 0, connectMs = 0, ...fields }: Partial<HttpHandler & { dialMs: number; connectMs: number }> = {},
  ) {
    const dial: PodTransport['dial'] = async (endpoint, timeoutMs) => {
      this.allowed.push(timeoutMs);
      const { socket } = await transport.dial(endpoint, timeoutMs);
      this.clock.stall(dialMs);
      return { socket, connectMs };
    };
    const context = { transport: { ...transport, dial }, clock: this.clock, stalledMs: () => this.#stalledMs };
    return probe(httpGet(fields), server, { ...context, timeoutMs: TIMEOUT_MS });
  }

  /** Lets time pass until `verdict` settles, and gives the time then. */
  async timeOf(verdict: Promise<unknown>): Promise<number> {
    const state = { isSettled: false };
    void verdict.finally(() => (state.isSettled = true));
    for (;;) {
      await this.clock.advance(0);
      for (let turn = 0; turn < 4; turn++) await nextTurn();
      if (state.isSettled) return this.clock.now();
      await this.clock.advance(100);
    }
  }
}

/** A server, and its first socket once that holds a request. */
function holding() {
  const server = net.createServer(onRequest((socket) => server.emit('request', socket)));
  return { server, asked: once(server, 'request').then(([socket]) => socket as net.Socket) };
}

describe('an app that hangs', () => {
  test('times out on time, however long the agent was stalled while the app held the request', async () => {
    const [agent, { server, asked }] = [new StarvedAgent(), holding()];
    const verdict = agent.probe(server);
    await asked;
    agent.stall(7000);
    expect(await agent.timeOf(verdict)).toBe(TIMEOUT_MS);
    expect(await verdict).toMatchObject({ ok: false, kind: 'timeout' });
  });

  test.each([
    ['a late hand-over', { dialMs: 3000 }, TIMEOUT_MS + 3000],
    ['a hand-over later than the timeout', { dialMs: 30_000 }, TIMEOUT_MS + 30_000],
    ['its own slow accept', { dialMs: 3000, connectMs: 3000 }, TIMEOUT_MS],
  ])('has its whole timeout and no more, after %s', async (_, delays, endsAt) => {
    const [agent, { server, asked }] = [new StarvedAgent(), holding()];
    const verdict = agent.probe(server, delays);
    await asked;
    expect(await agent.timeOf(verdict)).toBe(endsAt);
    expect(await verdict).toMatchObject({ ok: false, kind: 'timeout' });
  });

  test('is given back a stall during the TLS handshake, in which it waited for the agent', async () => {
    const agent = new StarvedAgent();
    const server = tlsServer(keys, { send: '', then: 'hold' }, () => server.emit('request'));
    server.on('connection', () => setImmediate(() => agent.stall(4000)));
    const verdict = agent.probe(server, { scheme: 'HTTPS' });
    await once(server, 'request');
    expect(await agent.timeOf(verdict)).toBe(TIMEOUT_MS + 4000);
    expect(await verdict).toMatchObject({ ok: false, kind: 'timeout' });
  });

  test('gains nothing by dripping its body', async () => {
    const [agent, { server, asked }] = [new StarvedAgent(), holding()];
    const verdict = agent.probe(server);
    const socket = await asked;
    for (const bytes of ['HTTP/1.1 200 OK\r\n\r\n', 'a', 'a', 'a']) {
      agent.stall(2000);
      await new Promise((resolve) => socket.write(bytes, resolve));
      await nextTurn();
    }
    expect(await agent.timeOf(verdict)).toBe(TIMEOUT_MS);
  });
});

describe('an agent that is frozen past the deadline', () => {
  test.each([
    [OK, true],
    [UNAVAILABLE, false],
  ])('reads the answer that came meanwhile: %j', async (reply, ok) => {
    const [agent, { server, asked }] = [new StarvedAgent(), holding()];
    const verdict = agent.probe(server);
    const socket = await asked;
    agent.stall(60_000);
    // The answer lands just as the deadline's timer fires, before any socket is read.
    await Promise.all([agent.clock.advance(0), nextTurn().then(() => socket.write(reply))]);
    expect(await verdict).toMatchObject({ ok, detail: `HTTP status ${ok ? 200 : 503}` });
  });
});

describe('a server that was kept waiting for its request', () => {
  const answering = (send: string) => net.createServer(play({ send }));

  test.each([UNAVAILABLE, 'nonsense\r\n'])('fails for a bad answer: %j', async (send) => {
    expect(await new StarvedAgent().probe(answering(send), { dialMs: 30_000 })).toMatchObject({ ok: false });
  });

  test.each(['', 'HTTP/1.1 408 X\r\n\r\n'])('is not blamed for hanging up after a second: %j', async (send) => {
    const verdict = new StarvedAgent().probe(answering(send), { dialMs: 1001 });
    await expect(verdict).rejects.toMatchObject({ cause: 'event_loop_stall' });
    expect(await new StarvedAgent().probe(answering(send), { dialMs: 1000 })).toMatchObject({ kind: 'hung-up' });
  });
});

test('a server that had its request in time is blamed for hanging up, however stalled the agent was since', async () => {
  const [agent, { server, asked }] = [new StarvedAgent(), holding()];
  const verdict = agent.probe(server);
  const socket = await asked;
  agent.stall(5000);
  socket.end();
  expect(await verdict).toMatchObject({ ok: false, kind: 'hung-up' });
});

test('redirects share one deadline', async () => {
  const agent = new StarvedAgent();
  const loop = net.createServer(play({ send: 'HTTP/1.1 302 X\nLocation: /\n\n' }, () => agent.clock.stall(4000)));
  expect(await agent.probe(loop)).toMatchObject({ ok: false, kind: 'timeout' });
  expect(agent.allowed).toEqual([10_000, 6000, 2000]);
});
