import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { hostPrograms } from '../cluster/host-programs.js';
import { cluster, type Namespace, REPO, tool, waitFor } from '../cluster/index.js';
import type { ToolName } from '../cluster/tools/index.js';
import { parse } from 'yaml';

/** The annotation under a heading of docs/recipes.md, so that the page's own text meets the real server. */
export function recipe(heading: string): Record<string, object> {
  const page = readFileSync(join(REPO, 'docs/recipes.md'), 'utf8');
  return parse(/```yaml\n(.*?)```/s.exec(page.slice(page.indexOf(`## ${heading}\n`)))![1]!) as Record<string, object>;
}

/** A pod that idles, in which a test starts and stops a real server and runs that server's own client. */
export class ServerPod {
  private constructor(
    readonly ns: Namespace,
    readonly name: ToolName,
  ) {}

  /** `secrets` become files beneath /run/nsprobe. */
  static async create(ns: Namespace, name: ToolName, handlers: Record<string, object>, secrets = {}) {
    const { container, volumes } = await hostPrograms(cluster, name);
    await cluster.api.post(`${ns.path}/secrets`, { metadata: { name }, stringData: secrets });
    const timing = { periodSeconds: 0.3, timeoutSeconds: 3, failureThreshold: 1 };
    const probes = Object.fromEntries(Object.entries(handlers).map(([key, each]) => [key, { ...each, ...timing }]));
    const volumeMounts = [...container.volumeMounts, { name: 'secrets', mountPath: '/run/nsprobe' }];
    await ns.createPod(name, {
      probes,
      app: { ...container, volumeMounts, command: ['sh', '-c', 'while :; do sleep 1; done'] },
      spec: { volumes: [...volumes, { name: 'secrets', secret: { secretName: name } }] },
    });
    await ns.waitForRunning(name);
    return new ServerPod(ns, name);
  }

  shell(script: string): Promise<string> {
    return cluster.kubectl(['exec', '-n', this.ns.name, this.name, '--', 'sh', '-ec', script]);
  }

  async passes(script: string): Promise<boolean> {
    const exec = [await tool('kubectl'), 'exec', '-n', this.ns.name, this.name, '--', 'sh', '-c', script];
    return (await cluster.node.run(exec, { allowFailure: true })).code === 0;
  }

  /** Leaves a command running. `signal` reaches it by its label, and its output is in /tmp/LABEL.log. */
  start(label: string, command: string): Promise<string> {
    return this.shell(`${command} >>/tmp/${label}.log 2>&1 </dev/null & echo $! >>/tmp/${label}.pid`);
  }

  signal(label: string, signal: string): Promise<string> {
    return this.shell(`for pid in $(cat /tmp/${label}.pid); do kill -${signal} $pid || true; done`);
  }

  /** The verdict of attempts that began after this call. Undefined if they differ. */
  async verdictOf(probe: string, attempts = 1): Promise<boolean | undefined> {
    const counts = async () => {
      const metrics = await cluster.agent.metrics();
      const labels = { namespace: this.ns.name, pod: this.name, probe };
      const [passed, failed] = ['successful', 'failed'].map((result) =>
        metrics.sum('nsprobe_probe_total', { ...labels, result }),
      ) as [number, number];
      return { passed, total: passed + failed };
    };
    const after = (count: number, from: { total: number }) =>
      waitFor(`attempts of ${probe}`, () => counts().then((now) => now.total >= from.total + count && now), {
        intervalMs: 300,
      });
    const first = await after(1, await counts());
    const last = await after(attempts, first);
    const passes = last.passed - first.passed;
    return passes === 0 ? false : passes === last.total - first.total || undefined;
  }

  /** Waits until the server's own client gives `expected`, and then requires the same of the probe. */
  async agree(state: string, client: string | (() => Promise<boolean>), expected: boolean, probe = 'ready') {
    const ask = typeof client === 'string' ? () => this.passes(client) : client;
    await waitFor(`the client to give ${expected}: ${state}`, async () => (await ask()) === expected, {
      intervalMs: 300,
    });
    expect([state, await this.verdictOf(probe)]).toEqual([state, expected]);
  }

  waitForOutput(script: string, text: string): Promise<unknown> {
    const shows = async () => (await this.shell(`{ ${script}; } 2>&1 || true`)).includes(text);
    return waitFor(`"${text}" from ${script}`, shows, { intervalMs: 300 });
  }
}
