// Sets off a planted bug beside ordinary pods, on the chart with its default limits.
import { afterAll, beforeAll, expect } from 'vitest';
import { cluster, type Namespace, type PodOptions, TEST_IMAGE, useNamespace, waitFor } from '../cluster/index.js';
import { installChart, uninstallChart } from '../deploy/release.js';
import { conditionsIn, probingGoesOn, startPod, writesIn } from '../faults/observe.js';
import { SLOWNESS } from '../wait-for.js';
import { type Bug, triggerOf } from './bugs.js';
import { PLANTED_TAG, plantedImageArchive } from './image.js';

export type Way = 'annotation' | 'reply';

const NOTICE_MS = 15_000 * SLOWNESS;
const DEFAULT_FREEZE_SECONDS = 4;
const ORDINARY = { httpGet: { host: 'localhost', port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 * SLOWNESS };
const HEALTHY = ['healthy-0', 'healthy-1', 'healthy-2'];
const FRAGILE = ['breaks-first', 'breaks-later'] as const;

/** With no way, the probe is harmless. */
export function culpritProbe(bug: Bug, way?: Way): object {
  const httpHeaders = [{ name: 'X-Note', value: way === 'annotation' ? triggerOf(bug) : 'none' }];
  const httpGet = { port: 8080, path: way === 'reply' ? '/trigger' : '/harmless', httpHeaders };
  return { httpGet, periodSeconds: 0.2, timeoutSeconds: 60 };
}

export function culpritPod(bug: Bug, way?: Way): PodOptions {
  const script = `mkdir /w; cd /w; echo ok >harmless; echo ${triggerOf(bug)} >trigger; exec busybox httpd -f -p 8080`;
  const container = { name: 'app', image: TEST_IMAGE, command: ['busybox', 'sh', '-c', script] };
  return { containers: [container], probes: { ready: culpritProbe(bug, way) } };
}

/** Counts by cause. It waits for an agent that answers. */
export function restartsByCause(): Promise<Record<string, number>> {
  return waitFor("the agent's metrics", async () => {
    const series = (await cluster.agent.metrics()).select('nsprobe_agent_restarts_total');
    return Object.fromEntries(series.map(({ labels, value }) => [labels.cause!, value]));
  });
}

export async function suspendedByNamespace(): Promise<Record<string, number>> {
  const series = (await cluster.agent.metrics()).select('nsprobe_suspended_pods').filter(({ value }) => value > 0);
  return Object.fromEntries(series.map(({ labels, value }) => [labels.namespace!, value]));
}

export class Neighbours {
  readonly #healthy: Namespace;
  readonly #fragile: Namespace;

  /** Call it inside `describeCluster`. It installs the test build. */
  constructor(name: string) {
    this.#healthy = useNamespace(`${name}-healthy`);
    this.#fragile = useNamespace(`${name}-fragile`);
    beforeAll(async () => {
      await Promise.all([cluster.importImage(await plantedImageArchive()), uninstallChart(cluster)]);
      const patience = { name: 'NSPROBE_FREEZE_SECONDS', value: String(Math.ceil(DEFAULT_FREEZE_SECONDS * SLOWNESS)) };
      await installChart(cluster, { image: { tag: PLANTED_TAG }, extraEnv: SLOWNESS > 1 ? [patience] : [] });
      // One failure that is wrongly counted would show.
      const strict = { probes: { ready: { ...ORDINARY, failureThreshold: 1 } } };
      await Promise.all([
        ...HEALTHY.map((pod) => startPod(this.#healthy, pod, strict)),
        ...FRAGILE.map((pod) => startPod(this.#fragile, pod, { probes: { ready: ORDINARY } })),
      ]);
    });
    afterAll(() => uninstallChart(cluster));
  }

  /** Breaks one, and returns how long it took to be False. It is then mended. */
  async timeOutage(pod: (typeof FRAGILE)[number]): Promise<number> {
    const app = await this.#fragile.app(pod);
    await app.setMode('503');
    const brokenAt = Date.now();
    await this.#fragile.waitForReason(pod, 'ProbeFailed');
    const ms = Date.now() - brokenAt;
    await app.setMode('ok');
    await this.#fragile.waitForReady(pod);
    return ms;
  }

  /** When each attempt reached one healthy pod. */
  async arrivals(): Promise<number[]> {
    return (await this.#healthy.app(HEALTHY[0]!)).arrivals();
  }

  /** No healthy pod changes during `trouble`, and the agent that follows it stays up. */
  async expectUnharmedBy(trouble: () => Promise<void>): Promise<void> {
    const [before, since] = [await conditionsIn(this.#healthy), Date.now()];
    await trouble();
    const pid = await cluster.agent.pid();
    await probingGoesOn(await Promise.all(HEALTHY.map((pod) => this.#healthy.app(pod))), 10);
    expect(await cluster.agent.pid()).toBe(pid);
    expect(writesIn(this.#healthy, { since })).toEqual([]);
    expect(await conditionsIn(this.#healthy)).toEqual(before);
    const { containerStatuses } = (await cluster.agent.pod()).status!;
    expect(containerStatuses!.map(({ restartCount }) => restartCount)).toEqual([0, 0]);
  }
}

/** `afterwards` runs while the culprit is suspended. */
export async function expectContained(
  neighbours: Neighbours,
  { bug, way, cause }: { bug: Bug; way: Way; cause: string },
  afterwards?: (tenant: Namespace) => Promise<void>,
): Promise<void> {
  const tenant = await cluster.createNamespace(`${bug}-by-${way}`);
  try {
    await Promise.all([startPod(tenant, 'culprit', culpritPod(bug)), startPod(tenant, 'innocent', culpritPod(bug))]);
    const [before, pid] = [await restartsByCause(), await cluster.agent.pid()];
    await neighbours.expectUnharmedBy(async () => {
      await tenant.setProbes('culprit', { ready: culpritProbe(bug, way) });
      const hasEnded = () => !cluster.node.processes().some((each) => each.pid === pid);
      const times = await Promise.all([
        neighbours.timeOutage('breaks-first'),
        waitFor('the agent to be ended', hasEnded).then(() => neighbours.timeOutage('breaks-later')),
      ]);
      console.log(`${bug} by ${way}: broken neighbours were False after ${times.join(' and ')} ms`);
      expect(Math.max(...times)).toBeLessThan(NOTICE_MS);
    });
    expect(await restartsByCause()).toEqual({ ...before, [cause]: before[cause]! + 1 });
    expect(await suspendedByNamespace()).toEqual({ [tenant.name]: 1 });
    const warnings = (await tenant.events('culprit')).filter(({ type }) => type === 'Warning');
    expect(warnings.map(({ reason }) => reason)).toContain('ProbeSuspended');
    await afterwards?.(tenant);
  } finally {
    await tenant.remove();
  }
}
