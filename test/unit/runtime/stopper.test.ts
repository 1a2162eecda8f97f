import { expect, it, vi } from 'vitest';
import { Stopper, type StopRequest } from '../../../src/runtime/stopper.js';
import { sleep } from '../../../src/util/clock.js';
import { FakeClock } from '../../support/fake-clock.js';

// A real runtime cannot be made to give a container's ID to another pod, or to change its mind mid-call.
function stopping(owner: string | undefined, wanted = true) {
  const cri = {
    podOfRunning: () => Promise.resolve(owner),
    stop: vi.fn((): Promise<string | undefined> => Promise.resolve(undefined)),
  };
  const clock = new FakeClock();
  const stopper = new Stopper(cri, clock);
  const request = {
    containerId: 'c',
    podUid: 'ours',
    graceSeconds: 7,
    isKubeletStopping: () => Promise.resolve(false),
    stillWanted: () => wanted,
    onStopping: vi.fn(),
    onHookFailed: vi.fn(),
  };
  return {
    calls: cri.stop.mock.calls,
    cri,
    clock,
    hookFailures: request.onHookFailed.mock.calls,
    stop: (callHttpHook?: StopRequest['callHttpHook']) => stopper.stop({ ...request, callHttpHook }),
  };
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

it.each([
  ['passes after 2.9 s', 2900, undefined, 5, []],
  ['fails at once', 0, 'refused', 7, [['refused']]],
  ['hangs', 60_000, undefined, 0, [['it did not finish within the grace period']]],
])('stops with what is left of the grace period after an HTTP hook that %s', async (_, ms, cause, left, failures) => {
  const { calls, clock, hookFailures, stop } = stopping('ours');
  const stopped = stop(() => sleep(clock, ms).then(() => cause));
  await clock.advance(0);
  await clock.advance(7000);
  await stopped;
  expect([calls, hookFailures]).toEqual([[['c', 'ours', left]], failures]);
});

it('calls no hook of a container that it will not stop', async () => {
  const hook = vi.fn();
  await stopping('ours', false).stop(hook);
  expect(hook).not.toHaveBeenCalled();
});
