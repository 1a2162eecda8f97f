import { expect, it, vi } from 'vitest';
import { Stopper } from '../../../src/runtime/stopper.js';

// A real runtime cannot be made to give a container's ID to another pod, or to change its mind mid-call.
function stopping(owner: string | undefined, wanted = true) {
  const cri = { podOfRunning: () => Promise.resolve(owner), stop: vi.fn(() => Promise.resolve()) };
  const stopper = new Stopper(cri);
  const request = { containerId: 'c', podUid: 'ours', graceSeconds: 7, stillWanted: () => wanted, onStopping: vi.fn() };
  return { calls: cri.stop.mock.calls, cri, stop: () => stopper.stop(request) };
}

it('stops a container once, however often it is asked', async () => {
  const { calls, stop } = stopping('ours');
  await Promise.all([stop(), stop()]);
  await stop();
  expect(calls).toEqual([['c', 'ours', 7]]);
});

it("leaves another pod's container alone", async () => {
  const { calls, stop } = stopping('theirs');
  await expect(stop()).rejects.toThrow('belongs to another pod');
  expect(calls).toEqual([]);
});

it.each([
  ['has already ended', undefined, true],
  ['was reprieved while the runtime was asked about it', 'ours', false],
])('does not stop a container that %s', async (_, owner, wanted) => {
  const { calls, stop } = stopping(owner, wanted);
  await stop();
  expect(calls).toEqual([]);
});

it('tries again after the runtime dropped the call', async () => {
  const { calls, cri, stop } = stopping('ours');
  cri.stop.mockRejectedValueOnce(new Error('gone'));
  await expect(stop()).rejects.toThrow('gone');
  await stop();
  expect(calls).toHaveLength(2);
});
