// The agent's side and the stopper's, joined by a real socket.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { PassThrough, Readable } from 'node:stream';
import { expect, it, onTestFinished, vi } from 'vitest';
import { RemoteRuntime } from '../../../src/runtime/remote-runtime.js';
import { NotBegunError } from '../../../src/runtime/runtime.js';
import { MAX_CALLS_AT_ONCE, serveCalls } from '../../../src/runtime/stopper-process.js';
import { FakeClock } from '../../support/fake-clock.js';

const ID = 'a'.repeat(64);

function fakeRuntime() {
  return {
    version: vi.fn(() => Promise.resolve('containerd 2')),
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

it('keeps the stopper that knows of a dropped stop, until that has been asked for again', async () => {
  const { runtime, clock, stoppers, remote } = await joined();
  runtime.stop.mockRejectedValueOnce(new Error('the runtime went away'));
  await expect(remote.stop(ID, 'ours', 30)).rejects.toThrow('went away');
  await remote.stop('b'.repeat(64), 'ours', 30);
  await clock.advance(599_000);
  await remote.stop(ID, 'ours', 0);
  expect(stoppers).toHaveLength(1);
  await Promise.all([clock.advance(1000), once(stoppers[0]!, 'close')]);
});

it.each([
  [600_000, new Error('dropped')],
  [1000, new NotBegunError('refused')],
])('ends the stopper %i ms after a stop that is not asked for again (%s)', async (ms, error) => {
  const { runtime, clock, remote } = await joined();
  runtime.stop.mockRejectedValueOnce(error);
  await expect(remote.stop(ID, 'ours', 30)).rejects.toThrow(error.message);
  await clock.advance(ms - 1);
  expect(clock.pendingTimers).toBe(1);
  await clock.advance(1);
  expect(clock.pendingTimers).toBe(0);
});

it('passes on nothing of a stop but its container, its pod and its grace period', async () => {
  const runtime = fakeRuntime();
  const call = { id: 1, method: 'stop', containerId: ID, podUid: 'ours', graceSeconds: 1, hookHasRun: true };
  await serveCalls(runtime, new PassThrough().end(`${JSON.stringify(call)}\n`), new PassThrough());
  expect(runtime.stop.mock.calls).toEqual([[ID, 'ours', 1]]);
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

it('refuses a call past its limit, and goes on with the others', async () => {
  const { runtime, stoppers, remote } = await joined();
  let endStops!: () => void;
  runtime.stop.mockReturnValue(new Promise((resolve) => (endStops = () => resolve(undefined))));
  const stops = Array.from({ length: MAX_CALLS_AT_ONCE }, () => remote.stop(ID, 'ours', 30));
  await expect(remote.stop(ID, 'ours', 30)).rejects.toThrow(NotBegunError);
  endStops();
  await Promise.all(stops);
  expect([runtime.stop.mock.calls.length, stoppers.length]).toEqual([MAX_CALLS_AT_ONCE, 1]);
});

it('reads no more calls while its answers are not read', async () => {
  const [runtime, output] = [fakeRuntime(), new PassThrough({ highWaterMark: 1024 })];
  const calls = Array.from({ length: 1000 }, () => Buffer.from('{"id":1,"method":"version"}\n'));
  const served = serveCalls(runtime, Readable.from(calls), output);
  await vi.waitUntil(() => output.listenerCount('drain') > 0);
  expect(runtime.version.mock.calls.length).toBeLessThan(100);
  output.resume();
  await served;
  expect(runtime.version).toHaveBeenCalledTimes(1000);
});

it('fails a late call alone, and a malformed one', async () => {
  const { runtime, clock, stoppers, remote } = await joined();
  let endLong!: () => void;
  runtime.stop.mockReturnValueOnce(new Promise((resolve) => (endLong = () => resolve(undefined))));
  runtime.stop.mockReturnValueOnce(new Promise(() => undefined));
  const [long, late] = [remote.stop(ID, 'ours', 3600), remote.stop(ID, 'ours', 1).catch(String)];
  await expect(remote.podOfRunning('abc')).rejects.toThrow('malformed');
  await clock.advance(41_000);
  expect(await late).toContain('did not answer');
  endLong();
  expect([await long, stoppers.length]).toEqual([undefined, 1]);
});

it('replaces a stopper that answers nothing, although a long stop waits for it', async () => {
  const { runtime, clock, remote } = await joined();
  for (const method of [runtime.stop, runtime.version]) method.mockReturnValue(new Promise<never>(() => undefined));
  const stops = [3600, 1].map((seconds) => remote.stop(ID, 'ours', seconds).catch(String));
  await clock.advance(81_000);
  for (const stop of stops) expect(await stop).toContain('did not answer');
});
