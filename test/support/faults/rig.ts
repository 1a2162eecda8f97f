import { randomUUID } from 'node:crypto';
import { test } from 'vitest';
import {
  cluster,
  type Metrics,
  type Namespace,
  type NodeProcess,
  type PodOptions,
  type TestApp,
  waitFor,
} from '../cluster/index.js';
import { ApiProxy } from './api-proxy.js';
import { CalmNamespace } from './calm-namespace.js';
import { startPod, waitForWrites } from './observe.js';
import { type OwnAgent, type PodAgentOptions, startPodAgent, startRootAgent } from './own-agent.js';

/** A namespace with an agent and an API proxy of its own, for a test to harm while others run. */
export class Rig {
  agent: OwnAgent | undefined;
  #starts = 0;

  constructor(
    readonly ns: Namespace,
    readonly proxy: ApiProxy,
  ) {}

  get pid(): number {
    return this.agent!.pid;
  }

  /** In the two containers that the chart ships. */
  startAgent(options: PodAgentOptions = {}): Promise<void> {
    return this.#use(startPodAgent(`${this.ns.name}-${++this.#starts}`, this.proxy.url, options));
  }

  startRootAgent(helperFile: string): Promise<void> {
    return this.#use(startRootAgent(this.ns.name, this.proxy.url, helperFile));
  }

  /** Also waits until the agent has had the answer to its write, so that no retry falls into the test. */
  async startPod(name: string, options?: PodOptions): Promise<TestApp> {
    const app = await startPod(this.ns, name, options);
    await waitForWrites(this.metrics);
    return app;
  }

  async stopAgent(): Promise<void> {
    await this.agent?.stop();
    this.agent = undefined;
  }

  async waitForLog(pattern: RegExp): Promise<void> {
    await waitFor(`${pattern.source} in the log`, async () => pattern.test(await this.agent!.log()), {
      intervalMs: 400,
    });
  }

  readonly metrics = (): Promise<Metrics> => cluster.agent.metrics(this.agent!.url);

  async errors(cause: string): Promise<number> {
    return (await this.metrics()).errors(cause);
  }

  helpers(): NodeProcess[] {
    const launcher = this.agent!.launcher();
    return cluster.agent.helpers().filter(({ parent }) => parent === launcher?.pid);
  }

  async #use(starting: Promise<OwnAgent>): Promise<void> {
    this.agent = await starting;
    await waitFor('the agent to watch', () => this.proxy.openWatches > 0);
  }
}

/** `it`, with a `rig` whose agent is yet to be started. The file must call `installAccountOnly` first. */
export const it = test.extend<{ rig: Rig }>({
  rig: async ({ task }, use) => {
    const ns = await new CalmNamespace(cluster, `fault-${randomUUID().slice(0, 8)}`).create();
    const rig = new Rig(ns, await ApiProxy.start(ns.name));
    await use(rig);
    if (task.result?.state === 'fail') console.error(`The agent of "${task.name}" logged:`, await rig.agent?.log());
    await Promise.all([rig.stopAgent(), ns.remove()]);
    rig.proxy.close();
  },
});
