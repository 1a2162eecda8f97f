import type { V1Pod, V1Probe } from '@kubernetes/client-node';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/cluster/cluster.js';
import type { Namespace } from '../test/cluster/namespace.js';
import type { TestApp } from '../test/cluster/test-app.js';
import { step } from '../test/support/progress.js';
import type { Handler, Options } from './options.js';
import { sum } from './stats.js';

export const PORT = 8080;

/** The same text serves as kubelet's probe and as nsprobe's annotation. */
export const PROBES: Record<Handler | 'exec', object> = {
  http: { httpGet: { port: PORT, path: '/healthz' } },
  tcp: { tcpSocket: { port: PORT } },
  grpc: { grpc: { port: PORT } },
  exec: { exec: { command: ['wget', '-q', '-O', '/dev/null', `http://127.0.0.1:${PORT}/healthz`] }, timeoutSeconds: 5 },
};

export interface Window {
  seconds: number;
  cpuSeconds: number;
  /** Counted at the servers, so a skipped probe cannot look cheap. */
  probes: number;
}

let fleets = 0;

/** Identical pods, each running the test app on its pod IP. */
export class Fleet {
  readonly pods: V1Pod[] = [];
  readonly apps: TestApp[] = [];

  private constructor(
    readonly ns: Namespace,
    private readonly readinessProbe?: V1Probe,
  ) {}

  /** `readinessProbe` is kubelet's. It cannot be changed on a live pod, so each needs a fleet of its own. */
  static async create(cluster: Cluster, size: number, readinessProbe?: V1Probe): Promise<Fleet> {
    const fleet = new Fleet(await cluster.createNamespace(`bench-${++fleets}`), readinessProbe);
    await fleet.growTo(size);
    return fleet;
  }

  async growTo(size: number): Promise<void> {
    step(`Starting ${size - this.pods.length} pods`);
    const app = { listen: [`0.0.0.0:${PORT}`], readinessProbe: this.readinessProbe };
    while (this.pods.length < size) {
      const pod = await this.ns.createPod(`app-${this.pods.length}`, { app });
      this.pods.push(pod);
      this.apps.push(await this.ns.app(pod));
    }
    await this.ns.waitForReadyPods(size);
  }

  /** Gives every pod this nsprobe probe. It has no gate, which changes nothing in the agent's work. */
  async annotate(probe: object | null): Promise<void> {
    for (const { metadata } of this.pods) await this.ns.setProbes(metadata!.name!, { ready: probe });
  }

  /** For each pod, the times of its connections since a time from Date.now(). */
  async arrivals(since: number): Promise<number[][]> {
    const all = await Promise.all(this.apps.map((app) => app.arrivals()));
    return all.map((times) => times.filter((time) => time >= since));
  }

  /** Reads a CPU clock over consecutive windows. The servers are asked only afterwards, so as not to disturb it. */
  async measure({ seconds, repeats }: Options, cpuSeconds: () => number): Promise<Window[]> {
    const marks = [{ time: Date.now(), cpu: cpuSeconds() }];
    while (marks.length <= repeats) {
      await sleep(seconds * 1000);
      marks.push({ time: Date.now(), cpu: cpuSeconds() });
    }
    const arrivals = await this.arrivals(marks[0]!.time);
    return marks.slice(1).map((end, index) => {
      const start = marks[index]!;
      const probes = sum(arrivals.map((times) => times.filter((time) => time >= start.time && time < end.time).length));
      return { seconds: (end.time - start.time) / 1000, cpuSeconds: end.cpu - start.cpu, probes };
    });
  }
}
