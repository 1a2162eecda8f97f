import { renameSync } from 'node:fs';
import { expect } from 'vitest';
import { cluster, waitFor } from '../cluster/index.js';
import { conditionsIn, probe, probingGoesOn, READY, waitForWrites, writesIn } from './observe.js';
import type { Rig } from './rig.js';

export const TIMEOUT_SECONDS = 4;

/** Asserts that a fault changes no pod, that errors of these causes are counted, and that the agent heals. */
export async function harmless(rig: Rig, causes: string[], fault: () => Promise<void>): Promise<void> {
  const { ns } = rig;
  const probes = { ready: probe({ timeoutSeconds: TIMEOUT_SECONDS }) };
  const apps = await Promise.all([
    rig.startPod('up', { probes }),
    rig.startPod('down', { probes, app: { mode: '503' } }),
  ]);
  const before = await conditionsIn(ns, [READY]);
  const since = Date.now();

  await fault();
  await probingGoesOn(apps);
  await waitForWrites(rig.metrics);
  expect(writesIn(ns, { since })).toEqual([]);
  expect(await conditionsIn(ns, [READY])).toEqual(before);
  for (const cause of causes) expect(await rig.errors(cause), cause).toBeGreaterThan(0);
  expect(rig.helpers()).toHaveLength(2);

  await Promise.all([apps[0].setMode('503'), apps[1].setMode('ok')]);
  await Promise.all([ns.waitForReason('up', 'ProbeFailed'), ns.waitForReason('down', 'ProbeSucceeded')]);
}

export async function signalHelpers(rig: Rig, signal: NodeJS.Signals): Promise<number[]> {
  const pids = rig.helpers().map(({ pid }) => pid);
  expect(pids).toHaveLength(2);
  await Promise.all(pids.map((pid) => cluster.node.kill(pid, signal)));
  return pids;
}

export async function waitForExit(pids: number[]): Promise<void> {
  const gone = () => !cluster.agent.helpers().some(({ pid }) => pids.includes(pid));
  await waitFor('the helpers to end', gone, { intervalMs: 200 });
}

export async function waitForAbortedAttempts(rig: Rig, count: number): Promise<void> {
  const enough = async () => {
    const metrics = await rig.metrics();
    return ['up', 'down'].every((pod) => metrics.sum('nsprobe_probe_total', { pod, result: 'error' }) >= count);
  };
  await waitFor(`${count} attempts on each pod to end in an error`, enough, { intervalMs: 200 });
}

/** Keeps the agent from getting any helper while `during` runs. */
export async function withoutHelpers(rig: Rig, during: () => Promise<unknown>): Promise<void> {
  const socket = `${cluster.node.proc}/${rig.agent!.launcher()!.pid}/root/run/launcher/socket`;
  renameSync(socket, `${socket}.away`);
  await signalHelpers(rig, 'SIGKILL');
  await during();
  expect(rig.helpers()).toEqual([]);
  renameSync(`${socket}.away`, socket);
}
