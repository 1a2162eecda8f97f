// The answers in which CRI-O and cri-dockerd differ from containerd, as their source gives them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Cri } from '../../../src/runtime/cri.js';
import { NotBegunError } from '../../../src/runtime/runtime.js';
import { FakeClock } from '../../support/fake-clock.js';
import { fakeRuntime, runningIn } from '../../support/faults/fake-runtime.js';

const [UNKNOWN, NOT_FOUND] = [2, 5];

async function answering(replies: Parameters<typeof fakeRuntime>[1], clock?: FakeClock, methods: string[] = []) {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-cri-'));
  const server = await fakeRuntime(join(folder, 'socket'), replies);
  onTestFinished(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });
  server.on('request', ({ url }) => methods.push(url.split('/').at(-1)!));
  return new Cri(join(folder, 'socket'), { clock, mayStopIn: (namespace) => namespace === 'shop' });
}

it.each([
  [-1, 'it did not finish within the grace period'],
  [3, 'it exited with status 3'],
])('a hook that ends with %i is reported as: %s', async (exitCode, cause) => {
  const cri = await answering({
    ContainerStatus: runningIn('pod', { exec: { command: ['drain'] } }),
    ExecSync: new BinaryWriter().tag(3, WireType.Varint).int32(exitCode).finish(),
  });
  expect(await cri.stop('c', 'pod', 30)).toBe(cause);
});

it('a container that has been removed is gone, before or during its stop', async () => {
  const text = 'Error response from daemon: No such container: c';
  expect(await (await answering({ ContainerStatus: { status: UNKNOWN, text } })).podOfRunning('c')).toBeUndefined();
  const racing = await answering({ ContainerStatus: runningIn('pod'), StopContainer: { status: NOT_FOUND, text } });
  expect(await racing.stop('c', 'pod', 1)).toBeUndefined();
});

it('any other refusal is an error', async () => {
  const cri = await answering({ ContainerStatus: { status: UNKNOWN, text: 'the daemon is down' } });
  await expect(cri.podOfRunning('c')).rejects.toThrow('the daemon is down');
});

it('ends a sleep when its container has ended, and not when the runtime fails to answer', async () => {
  const [clock, methods] = [new FakeClock(), [] as string[]];
  const replies: Parameters<typeof answering>[0] = { ContainerStatus: runningIn('pod', { sleep: { seconds: 3600 } }) };
  const stopped = (await answering(replies, clock, methods)).stop('c', 'pod', 3600);
  for (const status of [UNKNOWN, NOT_FOUND]) {
    // The timers are the sleep, the grace period and the next look.
    await vi.waitUntil(() => clock.pendingTimers === 3, 30_000);
    replies.ContainerStatus = { status, text: '' };
    await clock.advance(5000);
  }
  expect([await stopped, clock.now(), clock.pendingTimers]).toEqual([undefined, 10_000, 0]);
});

it('stops a container without a hook that is too long', async () => {
  const [methods, command] = [[] as string[], ['x'.repeat(33_000)]];
  const cri = await answering({ ContainerStatus: runningIn('pod', { exec: { command } }) }, undefined, methods);
  expect(await cri.stop('c', 'pod', 1)).toBe('it is over 32768 bytes long, and was not run');
  expect(methods).toEqual(['ContainerStatus', 'StopContainer']);
});

it.each([
  { pods: 30, asked: 0, runs: true },
  { pods: 0, asked: 5, runs: true },
  { pods: 0, asked: 0, runs: false },
])("with a pod's grace of $pods s and $asked s asked for, the hook runs: $runs", async ({ pods, asked, runs }) => {
  const methods: string[] = [];
  const ContainerStatus = runningIn('pod', { exec: { command: ['drain'] } }, { graceSeconds: pods });
  await (await answering({ ContainerStatus }, undefined, methods)).stop('c', 'pod', asked);
  expect([methods.includes('ExecSync'), methods.at(-1)]).toEqual([runs, 'StopContainer']);
});

it.each([0, 1])('gives a hook 2 s when %i s is asked for', async (asked) => {
  const clock = new FakeClock();
  const cri = await answering({ ContainerStatus: runningIn('pod', { sleep: { seconds: 10 } }) }, clock);
  const stopped = cri.stop('c', 'pod', asked);
  await vi.waitUntil(() => clock.pendingTimers === 3, 30_000);
  await clock.advance(1999);
  expect(clock.pendingTimers).toBe(3);
  await clock.advance(1);
  expect(await stopped).toBeUndefined();
});

it('runs no second hook when a dropped stop is asked for again', async () => {
  const methods: string[] = [];
  const replies: Parameters<typeof answering>[0] = {
    ContainerStatus: runningIn('pod', { exec: { command: ['drain'] } }),
    StopContainer: { status: UNKNOWN, text: 'shutting down' },
  };
  const cri = await answering(replies, undefined, methods);
  await expect(cri.stop('c', 'pod', 30)).rejects.toThrow('shutting down');
  delete replies.StopContainer;
  await cri.stop('c', 'pod', 20);
  expect(methods).toEqual(['ContainerStatus', 'ExecSync', 'StopContainer', 'ContainerStatus', 'StopContainer']);
});

it("lets no second stop cut the first one's hook short", async () => {
  const [clock, methods] = [new FakeClock(), [] as string[]];
  const cri = await answering({ ContainerStatus: runningIn('pod', { sleep: { seconds: 4 } }) }, clock, methods);
  const first = cri.stop('c', 'pod', 30);
  await vi.waitUntil(() => clock.pendingTimers === 3, 30_000);
  const second = cri.stop('c', 'pod', 0);
  for (const ms of [0, 3999]) {
    await clock.advance(ms);
    // Two more round trips, by when a stop that did not wait would have arrived.
    await cri.version().then(() => cri.version());
  }
  expect(methods.filter((method) => method !== 'Version')).toEqual(['ContainerStatus', 'ContainerStatus']);
  await clock.advance(1);
  expect(await Promise.all([first, second])).toEqual([undefined, undefined]);
});

it('does nothing to a container in a namespace that it was not given', async () => {
  const methods: string[] = [];
  const ContainerStatus = runningIn('pod', { exec: { command: ['drain'] } }, { namespace: 'kube-system' });
  const refused = (await answering({ ContainerStatus }, undefined, methods)).stop('c', 'pod', 30);
  await expect(refused).rejects.toThrow("outside the stopper's --namespaces");
  await expect(refused).rejects.toBeInstanceOf(NotBegunError);
  expect(methods).toEqual(['ContainerStatus']);
});

it('runs a hook that is too long only as kubelet escapes it', async () => {
  const [methods, command] = [[] as string[], ['&'.repeat(32_768)]];
  const cri = await answering({ ContainerStatus: runningIn('pod', { exec: { command } }) }, undefined, methods);
  expect([await cri.stop('c', 'pod', 30), methods.includes('ExecSync')]).toEqual([undefined, true]);
});

it('waits only a second past the grace period for a hook that the runtime does not end', async () => {
  const [clock, methods] = [new FakeClock(), [] as string[]];
  const ContainerStatus = runningIn('pod', { exec: { command: ['sh', '-c', 'sleep 999 &'] } });
  const stopped = (await answering({ ContainerStatus, ExecSync: 'none' }, clock, methods)).stop('c', 'pod', 3);
  await vi.waitUntil(() => methods.includes('ExecSync'), 30_000);
  await clock.advance(4000);
  expect([await stopped, methods.at(-1)]).toEqual(['it did not finish within the grace period', 'StopContainer']);
});
