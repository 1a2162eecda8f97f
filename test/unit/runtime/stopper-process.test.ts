// The agent's side and the stopper's, joined by a real socket.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { RemoteRuntime } from '../../../src/runtime/remote-runtime.js';
import { serveCalls } from '../../../src/runtime/stopper-process.js';
import { FakeClock } from '../../support/fake-clock.js';

const ID = 'a'.repeat(64);

function fakeRuntime() {
  return {
    version: () => Promise.resolve('containerd 2'),
    podOfRunning: vi.fn((): Promise<string | undefined> => Promise.resolve('ours')),
    stop: vi.fn(() => Promise.resolve(undefined)),
  };
}

async function joined() {
  const [runtime, clock, stoppers] = [fakeRuntime(), new FakeClock(), [] as Socket[]];
  const server = createServer((socket) => {
    stoppers.push(socket);
    serveCalls(runtime, socket, socket).catch(() => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const start = () => Promise.resolve(connect((server.address() as AddressInfo).port, '127.0.0.1'));
  return { runtime, clock, stoppers, remote: new RemoteRuntime(start, clock) };
}

it('uses one stopper for calls that follow each other, and ends it after an idle second', async () => {
  const { runtime, clock, stoppers, remote } = await joined();
  expect(await remote.podOfRunning(ID)).toBe('ours');
  await clock.advance(999);
  await remote.stop(ID, 'ours', 30);
  expect([runtime.stop.mock.calls, stoppers.length]).toEqual([[[ID, 'ours', 30]], 1]);
  await Promise.all([clock.advance(1000), once(stoppers[0]!, 'close')]);
  expect(await remote.version()).toBe('containerd 2');
  expect(stoppers).toHaveLength(2);
});

it("lets no container's long grace period hold up another's stop", async () => {
  const { runtime, clock, stoppers, remote } = await joined();
  runtime.stop.mockReturnValueOnce(new Promise(() => undefined));
  const slow = remote.stop(ID, 'ours', 86_400).catch(String);
  await remote.stop('b'.repeat(64), 'ours', 1);
  await clock.advance(86_400_000);
  expect(stoppers.map(({ destroyed }) => destroyed)).toEqual([false]);
  await clock.advance(40_000);
  expect(await slow).toContain('did not answer');
});

it("passes on the runtime's error, and that the stopper has died", async () => {
  const { runtime, stoppers, remote } = await joined();
  runtime.stop.mockRejectedValueOnce(new Error('the shim is stuck'));
  await expect(remote.stop(ID, 'ours', 1)).rejects.toThrow('the shim is stuck');
  runtime.podOfRunning.mockImplementationOnce(() => new Promise(() => stoppers[0]!.end()));
  await expect(remote.podOfRunning(ID)).rejects.toThrow('the stopper ended');
});

it.each([
  { method: 'exec', containerId: ID },
  { method: 'podOfRunning', containerId: 'a' },
  { method: 'stop', containerId: ID, podUid: '', graceSeconds: 1 },
  { method: 'stop', containerId: ID, podUid: 'ours', graceSeconds: -1 },
  { method: 'stop', containerId: [ID], podUid: 'ours', graceSeconds: 1 },
  { method: 'version', padding: 'x'.repeat(600) },
])('the stopper ends at %j, and asks the runtime nothing', async (call) => {
  const runtime = fakeRuntime();
  const input = new PassThrough().end(`${JSON.stringify({ id: 1, ...call })}\n`);
  await expect(serveCalls(runtime, input, new PassThrough())).rejects.toThrow('not a call');
  expect([runtime.podOfRunning.mock.calls, runtime.stop.mock.calls]).toEqual([[], []]);
});

it('the stopper ends when calls pile up, as when their answers are not read', async () => {
  const input = new PassThrough().end('{"id":1,"method":"version"}\n'.repeat(600));
  await expect(serveCalls(fakeRuntime(), input, new PassThrough())).rejects.toThrow('over 512 calls');
});
