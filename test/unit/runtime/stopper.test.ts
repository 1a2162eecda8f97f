import { expect, it, vi } from 'vitest';
import { NotBegunError } from '../../../src/runtime/runtime.js';
import { SHARED_PLACES } from '../../../src/runtime/stop-places.js';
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
    stopper,
    request,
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

it('tries again after the runtime dropped the call, with the rest of the grace period and no second hook', async () => {
  const { calls, clock, cri, stop } = stopping('ours');
  const hook = vi.fn(() => Promise.resolve(undefined));
  cri.stop.mockRejectedValueOnce(new Error('gone'));
  await expect(stop(hook)).rejects.toThrow('gone');
  await clock.advance(3000);
  await stop(hook);
  expect([calls.at(1), hook.mock.calls.length]).toEqual([['c', 'ours', 4], 1]);
});

it('still has the hook run if the first call failed before it', async () => {
  const { calls, clock, cri, stop } = stopping('ours');
  cri.stop.mockRejectedValueOnce(new NotBegunError('busy'));
  await expect(stop()).rejects.toThrow('busy');
  await clock.advance(3000);
  await stop();
  expect(calls.at(1)).toEqual(['c', 'ours', 7]);
});

it('calls off an HTTP hook whose container has gone, and reports no failure', async () => {
  const { clock, hookFailures, stop, stopper } = stopping('ours');
  const hook = vi.fn((signal: AbortSignal) => sleep(clock, 60_000, signal).then(() => 'called off'));
  const stopped = stop(hook);
  await clock.advance(0);
  stopper.retain(new Set());
  await stopped;
  expect([hook.mock.calls[0]![0].aborted, hookFailures, clock.pendingTimers]).toEqual([true, [], 0]);
});

/** Stops that last until the test ends them. A container's ID is `namespace/pod/number`. */
function crowded() {
  const { clock, request } = stopping(undefined);
  const podOf = (id: string) => id.replace(/\/\d+$/, '');
  const underWay = new Map<string, () => void>();
  const runtime = {
    podOfRunning: (id: string) => Promise.resolve(podOf(id)),
    stop: (id: string) => new Promise<undefined>((resolve) => underWay.set(id, () => resolve(undefined))),
  };
  const stopper = new Stopper(runtime, clock);
  const stop = (id: string) =>
    stopper.stop({ ...request, containerId: id, podUid: podOf(id), namespace: id.split('/')[0]! });
  const stopAll = async (namespace: string, pods: number) => {
    for (let index = 0; index < pods * 16; index++) void stop(`${namespace}/${Math.floor(index / 16)}/${index % 16}`);
    await clock.advance(0);
    return [...underWay.keys()].filter((id) => id.startsWith(`${namespace}/`)).length;
  };
  return { clock, stopper, underWay, stop, stopAll };
}

it("gives a namespace half of the shared places, and another's pod all that it needs", async () => {
  const { stopAll } = crowded();
  expect([await stopAll('slow', 33), await stopAll('other', 1)]).toEqual([33 + SHARED_PLACES / 2, 16]);
});

it('gives each pod one place, however many namespaces have taken the shared ones', async () => {
  const { stopAll, underWay } = crowded();
  for (let index = 0; index < 20; index++) await stopAll(`slow-${index}`, 10);
  expect([underWay.size, await stopAll('other', 1)]).toEqual([200 + SHARED_PLACES, 1]);
});

it('begins a waiting stop when a place is free, and drops one whose container has gone', async () => {
  const { clock, stop, stopAll, stopper, underWay } = crowded();
  await stopAll('slow', 33);
  const [gone, kept] = [stop('slow/0/16'), 'slow/0/17'];
  void stop(kept);
  stopper.retain(new Set([...underWay.keys(), kept]));
  await gone;
  const before = [...underWay.keys()];
  underWay.get('slow/0/0')!();
  await clock.advance(0);
  expect([...underWay.keys()]).toEqual([...before, kept]);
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
