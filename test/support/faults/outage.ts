import { expect } from 'vitest';
import { condition, type Metrics, type Namespace, type TestApp, waitFor } from '../cluster/index.js';
import { probe, READY, startPod, waitForVerdict, waitForWrites, type Write, writesIn } from './observe.js';

export const RECOVERY_BOUND_MS = 10_000;

export type Counts = Record<'landedWrites' | 'failedWrites' | 'watchErrors' | 'lostEvents', number>;

export interface Outage {
  metrics: () => Promise<Metrics>;
  begin: () => unknown;
  /** Resolves when the API server works again. */
  end: () => unknown;
  /** The outage lasts until this holds, which shows that the agent has met it. */
  until: (counts: Counts) => boolean;
}

export async function startOutagePods(ns: Namespace): Promise<[TestApp, TestApp]> {
  return Promise.all([startPod(ns, 'fails'), startPod(ns, 'flaps')]);
}

/**
 * One pod fails during the outage, and one fails and recovers. Asserts that the agent sees all that, and that within
 * the bound it has written the newest state and hears of edits again. Returns the writes since the recovery.
 */
export async function rideOut(ns: Namespace, [fails, flaps]: [TestApp, TestApp], outage: Outage): Promise<Write[]> {
  const { metrics } = outage;
  const counts = await countFromNow(metrics);
  await outage.begin();
  try {
    await Promise.all([fails.setMode('503'), flaps.setMode('503')]);
    await waitForVerdict(metrics, ns, 'fails', 'ProbeFailed');
    await waitForVerdict(metrics, ns, 'flaps', 'ProbeFailed');
    await flaps.setMode('ok');
    await waitForVerdict(metrics, ns, 'flaps', 'ProbeSucceeded');
    await waitFor('the agent to meet the outage', async () => outage.until(await counts()), { intervalMs: 400 });
    await flaps.waitForConnections(3);
  } finally {
    await outage.end();
  }
  const recoveredAt = Date.now();

  await ns.setProbes('flaps', { added: probe() });
  await ns.waitForReason('flaps', 'ProbeSucceeded', 'nsprobe.io/added');
  await ns.waitForReason('fails', 'ProbeFailed');
  await waitForWrites(metrics);
  expect(condition(await ns.waitForReady('flaps'), READY)?.reason).toBe('ProbeSucceeded');
  const writes = writesIn(ns, { since: recoveredAt });
  expect(writes).not.toEqual([]);
  expect(Math.max(...writes.map(({ time }) => time)) - recoveredAt).toBeLessThan(RECOVERY_BOUND_MS);
  return writes;
}

/** Gives a function that counts what has happened from now on, by the agent's metrics. */
export async function countFromNow(metrics: () => Promise<Metrics>): Promise<() => Promise<Counts>> {
  // A write that the API server shows already may not have been answered yet.
  await waitForWrites(metrics);
  const before = await metrics();
  return async () => {
    const now = await metrics();
    const growth = (name: string, labels: Record<string, string>) => now.sum(name, labels) - before.sum(name, labels);
    return {
      landedWrites: growth('nsprobe_condition_writes_total', { result: 'success' }),
      failedWrites: growth('nsprobe_condition_writes_total', { result: 'error' }),
      watchErrors: growth('nsprobe_agent_errors_total', { cause: 'watch' }),
      lostEvents: growth('nsprobe_agent_errors_total', { cause: 'event' }),
    };
  };
}
