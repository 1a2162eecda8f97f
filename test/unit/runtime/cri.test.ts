// The answers in which CRI-O and cri-dockerd differ from containerd, as their source gives them.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { expect, it, onTestFinished } from 'vitest';
import { Cri } from '../../../src/runtime/cri.js';
import { fakeRuntime, runningIn } from '../../support/faults/fake-runtime.js';

const [UNKNOWN, NOT_FOUND] = [2, 5];

async function answering(replies: Parameters<typeof fakeRuntime>[1]) {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-cri-'));
  const server = await fakeRuntime(join(folder, 'socket'), replies);
  onTestFinished(() => {
    server.close();
    rmSync(folder, { recursive: true });
  });
  return new Cri(join(folder, 'socket'));
}

it.each([
  [-1, 'it did not finish within the grace period'],
  [3, 'it exited with status 3'],
])('a hook that ends with %i is reported as: %s', async (exitCode, cause) => {
  const cri = await answering({
    ContainerStatus: runningIn('pod', { exec: { command: ['drain'] } }),
    ExecSync: new BinaryWriter().tag(3, WireType.Varint).int32(exitCode).finish(),
  });
  expect(await cri.stop('c', 'pod', 1)).toBe(cause);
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
