import { once } from 'node:events';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test, vi } from 'vitest';
import { systemClock } from '../../../src/util/clock.js';
import { dial, impatient, probe, probePort, withServer } from '../../support/probes/loopback.js';
import { overSockets } from '../../support/probes/over-sockets.js';
import { flood } from '../../support/probes/servers.js';

const PING = { kind: 'tcpSocket', send: 'PING\r\n', contains: '+PONG' } as const;
const answering = (answer: (socket: net.Socket) => unknown) =>
  net.createServer({ allowHalfOpen: true }, (socket) => socket.once('data', () => answer(socket)));

test('only knocks when there is nothing to send or expect', async () => {
  const transport = overSockets(dial, systemClock);
  const open = vi.spyOn(transport, 'open');
  expect(await probe({ kind: 'tcpSocket' }, net.createServer(), { transport })).toMatchObject({ ok: true });
  expect(open.mock.calls.map(([{ purpose }]) => purpose)).toEqual(['knock']);
});

test('sends its text as UTF-8, and passes with no reply', async () => {
  const server = net.createServer();
  const received = once(server, 'connection').then(([socket]) => text(socket as net.Socket));
  await withServer(server, async (port) => {
    expect(await probePort({ kind: 'tcpSocket', send: 'ü\r\n' }, port)).toMatchObject({ ok: true });
    expect(await received).toBe('ü\r\n');
  });
});

test('reads a greeting without sending', async () => {
  const server = net.createServer((socket) => socket.write('220 ready\r\n'));
  expect(await probe({ kind: 'tcpSocket', contains: '220' }, server)).toMatchObject({ ok: true });
});

test.each<[string, boolean, (socket: net.Socket) => unknown]>([
  ['a match, with the socket held open', true, (socket) => socket.write('+PONG')],
  ['a match in two pieces', true, (socket) => socket.write('a+PO', () => setTimeout(() => socket.write('NG'), 20))],
  ['a match, then no end of bytes', true, (socket) => flood(socket, '+PONG')],
  ['a match that ends at byte 10,240', true, (socket) => socket.write('+PONG'.padStart(10_240))],
  ['a match that ends at byte 10,241', false, (socket) => socket.write('+PONG'.padStart(10_241))],
  ['another text, then a close', false, (socket) => socket.end('-LOADING')],
  ['no end of other bytes', false, (socket) => flood(socket, 'a')],
])('%s passes: %s', async (_, ok, answer) => {
  const failure = { ok, detail: 'the reply lacks the text of expect.contains' };
  expect(await probe(PING, answering(answer))).toMatchObject(ok ? { ok } : failure);
});

test('times out on another text with the socket held open', async () => {
  const verdict = await probe(
    PING,
    answering((socket) => socket.write('-LOADING')),
    impatient(),
  );
  expect(verdict).toMatchObject({ kind: 'timeout', detail: 'timed out waiting for the text of expect.contains' });
});

test('closes with FIN although a reply is waiting unread', async () => {
  const server = net.createServer((socket) => socket.resume().write('a greeting'));
  const closed = once(server, 'connection').then(([socket]) => once(socket as net.Socket, 'close'));
  await withServer(server, async (port) => {
    const socket = net.connect(port, '127.0.0.1').pause();
    await Promise.all([once(socket, 'connect'), once(server, 'connection')]);
    await probePort({ kind: 'tcpSocket', send: 'a' }, port, { dial: () => Promise.resolve(socket.resume()) });
    expect(socket.destroyed).toBe(true);
    expect(await closed).toEqual([false]);
    expect(socket.bytesRead).toBe('a greeting'.length);
  });
});
