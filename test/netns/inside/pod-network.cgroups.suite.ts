import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, beforeAll, beforeEach, expect, it, vi } from 'vitest';
import { OwnLauncher } from '../../../src/launcher/own-launcher.js';
import { Scanner } from '../../../src/proc/scanner.js';
import { helperCount } from '../../../src/transport/helper.js';
import { NoProcessError } from '../../../src/transport/locate.js';
import { PodNetwork } from '../../../src/transport/pod-network.js';
import { systemClock } from '../../../src/util/clock.js';
import { container, inodeOf, isGone, newContainerId, POD_IPV4, POD_UID, Sandbox } from '../../support/netns/sandbox.js';

const launcher = new OwnLauncher();
const known = new Set<string>();
const listener = { onVanished: vi.fn(), onLost: vi.fn() };
let pod: Sandbox;
let replacement: Sandbox;
let network: PodNetwork;

async function start({ pid }: Sandbox, id = newContainerId()) {
  known.add(id);
  return { id, ...(await container(pid, id)) };
}

const running = (...containers: { id: string }[]) => ({
  podUid: POD_UID,
  containerIds: containers.map(({ id }) => id),
  podIPs: [POD_IPV4],
});

function enter(...containers: { id: string }[]) {
  network.update(running(...containers));
  return network.enter();
}

beforeAll(async () => {
  [pod, replacement] = await Promise.all([Sandbox.create(), Sandbox.create()]);
});
beforeEach(() => {
  vi.clearAllMocks();
  network = new PodNetwork(new Scanner(systemClock, () => known), launcher, systemClock, listener);
});
afterEach(async () => {
  network.update(undefined);
  await expect.poll(helperCount).toBe(0);
});

it('starts one helper however many ask, and ends it quietly with the pod', async () => {
  const [helper, same] = await Promise.all([enter(await start(pod)), network.enter()]);
  expect([same.pid, network.helper?.pid, helperCount()]).toEqual([helper.pid, helper.pid, 1]);
  expect(inodeOf(helper.pid)).toBe(inodeOf(pod.pid));
  network.update(undefined);
  await expect.poll(() => isGone(helper.pid)).toBe(true);
  await expect(network.enter()).rejects.toThrow('no running container');
  expect(listener.onLost).not.toHaveBeenCalled();
});

it('keeps the helper when a container restarts in the same namespace', async () => {
  const first = await start(pod);
  const helper = await enter(first);
  await first.kill();
  expect(await enter(await start(pod))).toBe(helper);
});

it('moves to a new sandbox, even one with the same IP', async () => {
  const old = await enter(await start(pod));
  network.update(running(await start(replacement)));
  expect(network.helper).toBeUndefined();
  expect(inodeOf((await network.enter()).pid)).toBe(inodeOf(replacement.pid));
  await expect.poll(() => isGone(old.pid)).toBe(true);
});

it('never gives the old namespace, at whichever step of entering the sandbox changes', async () => {
  const [before, after] = await Promise.all([start(pod), start(replacement)]);
  const steps = [() => true, () => helperCount() > 0, () => network.helper !== undefined];
  for (const isReached of steps) {
    const entering = enter(before);
    while (!isReached()) await nextTurn();
    expect(inodeOf((await enter(after)).pid)).toBe(inodeOf(replacement.pid));
    await entering;
    network.update(undefined);
    await expect.poll(helperCount).toBe(0);
  }
});

it('leaves no helper if the pod goes while it starts', async () => {
  const entering = enter(await start(pod));
  while (helperCount() === 0) await nextTurn();
  network.update(undefined);
  await expect(entering.then(({ pid }) => pid)).rejects.toThrow('no running container');
});

it('leaves a namespace that does not hold the new IP', async () => {
  const app = await start(pod);
  const helper = await enter(app);
  network.update({ ...running(app), podIPs: ['10.9.0.3'] });
  await expect(network.enter()).rejects.toThrow('holds none of its IPs');
  expect(helper.alive).toBe(false);
});

it('replaces a helper that died', async () => {
  const helper = await enter(await start(pod));
  process.kill(helper.pid, 'SIGKILL');
  await expect.poll(() => listener.onLost).toHaveBeenCalledOnce();
  expect(network.helper).toBeUndefined();
  expect(inodeOf((await network.enter()).pid)).toBe(inodeOf(pod.pid));
});

it('notices that every container has gone, and lets the namespace go', async () => {
  const app = await start(pod);
  const helper = await enter(app);
  await app.kill();
  await network.recheck();
  expect(listener.onVanished).toHaveBeenCalledOnce();
  expect(helper.alive).toBe(false);
  await expect(network.enter()).rejects.toThrow(NoProcessError);
});

it('does not call a pod vanished that it never found, and tries again', async () => {
  const id = newContainerId();
  await expect(enter({ id })).rejects.toThrow(NoProcessError);
  await start(pod, id);
  await expect.poll(async () => inodeOf((await network.enter()).pid)).toBe(inodeOf(pod.pid));
  expect(listener.onVanished).not.toHaveBeenCalled();
});
