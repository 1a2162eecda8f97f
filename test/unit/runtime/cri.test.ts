// The answers in which CRI-O and cri-dockerd differ from containerd, as their source gives them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { expect, it, onTestFinished, vi } from 'vitest';
import { Cri } from '../../../src/runtime/cri.js';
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
  return new Cri(join(folder, 'socket'), clock);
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

it.each([
  ['has run already', 'drain', true, undefined],
  ['is too long', 'x'.repeat(33_000), false, 'it is over 32768 bytes long, and was not run'],
])('stops a container without a hook that %s', async (_, word, hookHasRun, cause) => {
  const methods: string[] = [];
  const cri = await answering({ ContainerStatus: runningIn('pod', { exec: { command: [word] } }) }, undefined, methods);
  expect([await cri.stop('c', 'pod', 1, hookHasRun), methods]).toEqual([cause, ['ContainerStatus', 'StopContainer']]);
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
