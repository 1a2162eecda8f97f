// Breaks apps again and again, and times how long each prober takes to say so.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import type { AppMode, TestApp } from '../test/support/cluster/test-app.js';
import { waitFor } from '../test/support/wait-for.js';
import type { Observer, Prober } from './observer.js';
import { TIMING } from './ordinary.js';
import { spread } from './stats.js';

const PERIOD_MS = TIMING.periodSeconds * 1000;

export interface Victim {
  pod: string;
  app: TestApp;
  fail(): Promise<unknown>;
  recover(): Promise<unknown>;
}

/** Seconds until each prober failed the pod. It is left out if it did not in time, or had not passed the pod before. */
export type Outage = Partial<Record<Prober, number>>;

export interface OutagePlan {
  observer: Observer;
  victims: Victim[];
  probers: Prober[];
  giveUpSeconds: number;
}

export async function failsByMode(ns: Namespace, pod: string, mode: AppMode): Promise<Victim> {
  const app = await ns.app(pod);
  return { pod, app, fail: () => app.setMode(mode), recover: () => app.setMode('ok') };
}

export async function failsBySigstop({ node }: Cluster, ns: Namespace, pod: string): Promise<Victim> {
  const [app, { pid }] = await Promise.all([ns.app(pod), ns.mainProcess(pod)]);
  return { pod, app, fail: () => node.kill(pid, 'SIGSTOP'), recover: () => node.kill(pid, 'SIGCONT') };
}

/** `phase` is how far into a period, from 0 to 1, the app breaks. */
async function timeOutage(plan: OutagePlan, victim: Victim, phase: number): Promise<Outage> {
  const { observer, probers } = plan;
  const inTime = (what: string, check: () => boolean) =>
    waitFor(what, check, { timeoutMs: plan.giveUpSeconds * 1000, intervalMs: 100 }).catch(() => false);
  if (!(await inTime('a healthy pod', () => observer.isHealthy(victim.pod)))) return {};

  // Attempts are off their schedule just after an outage.
  await sleep(2 * PERIOD_MS);
  const sinceAttempt = Date.now() - (await victim.app.arrivals()).at(-1)!;
  await sleep(((1 + phase) * PERIOD_MS - (sinceAttempt % PERIOD_MS)) % PERIOD_MS);
  if (!observer.isHealthy(victim.pod)) return {};

  const began = Date.now();
  await victim.fail();
  const failedAt = (prober: Prober) => observer.failedAt(victim.pod, prober, began);
  await inTime('the verdicts', () => probers.every(failedAt));
  const outage: Outage = {};
  for (const prober of probers.filter(failedAt)) outage[prober] = (failedAt(prober)! - began) / 1000;
  await victim.recover();
  return outage;
}

/** Breaks every victim `repeats` times. Together, the outages begin at points spread evenly over the period. */
export async function timeOutages(plan: OutagePlan, repeats: number): Promise<Outage[]> {
  const outages: Outage[] = [];
  const total = plan.victims.length * repeats;
  await Promise.all(
    plan.victims.map(async (victim, index) => {
      for (let repeat = 0; repeat < repeats; repeat++) {
        outages.push(await timeOutage(plan, victim, (index * repeats + repeat + 0.5) / total));
      }
    }),
  );
  return outages;
}

/** In seconds. An outage that was missed counts as the whole wait, so the figures are then too low. */
export function summarize(outages: readonly Outage[], prober: Prober, { giveUpSeconds }: OutagePlan) {
  const { median, max } = spread(outages.map((outage) => outage[prober] ?? giveUpSeconds));
  const missed = outages.filter((outage) => outage[prober] === undefined).length;
  return { outages: outages.length, median: Number(median.toFixed(2)), worst: Number(max.toFixed(2)), missed };
}
