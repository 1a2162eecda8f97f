import { randomUUID } from 'node:crypto';
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'vitest';
import {
  cluster,
  type Metrics,
  type Namespace,
  type NodeProcess,
  type PodOptions,
  REPO,
  type Spawned,
  type TestApp,
  waitFor,
} from '../cluster/index.js';
import { kubeconfigFor } from '../cluster/node/configure.js';
import { tokenBoundTo } from './account.js';
import { ApiProxy } from './api-proxy.js';
import { CalmNamespace } from './calm-namespace.js';
import { startPod, waitForWrites } from './observe.js';

/** A namespace with an agent and an API proxy of its own, outside any pod, for a test to harm while others run. */
export class Rig {
  readonly helperFile: string;
  readonly tokenFile: string;
  readonly #kubeconfig: string;
  #agent: Spawned | undefined;
  #url = '';

  constructor(
    readonly ns: Namespace,
    readonly proxy: ApiProxy,
    token: string,
  ) {
    const { state } = cluster.node;
    this.helperFile = join(state, `nsprobe-helper-${ns.name}`);
    this.tokenFile = join(state, `${ns.name}.token`);
    this.#kubeconfig = join(state, `${ns.name}.kubeconfig`);
    copyFileSync(join(REPO, `dist/nsprobe-helper-linux-${process.arch}`), this.helperFile);
    writeFileSync(this.tokenFile, token);
    // This is how the agent reads its token in a pod.
    const user = { tokenFile: this.tokenFile };
    const config = { ...kubeconfigFor(state, '', proxy.url), users: [{ name: 'test', user }] };
    writeFileSync(this.#kubeconfig, JSON.stringify(config));
  }

  get pid(): number {
    return this.#agent!.pid;
  }

  async startAgent({ nodeArgs = [], args = [] }: { nodeArgs?: string[]; args?: string[] } = {}): Promise<void> {
    const flags = ['--node-name', cluster.node.name, '--kubeconfig', this.#kubeconfig, '--metrics-address=127.0.0.1:0'];
    const command = [process.execPath, ...nodeArgs, 'bin/nsprobe.js', 'agent', ...flags, ...args];
    this.#agent = await cluster.node.spawn(command, { env: { NSPROBE_HELPER: this.helperFile } });
    const port = await waitFor('the agent to start', () => /"port":(\d+)/.exec(this.log())?.[1]);
    this.#url = `http://127.0.0.1:${port}`;
    await waitFor('the agent to watch', () => this.proxy.openWatches > 0);
  }

  /** Also waits until the agent has had the answer to its write, so that no retry falls into the test. */
  async startPod(name: string, options?: PodOptions): Promise<TestApp> {
    const app = await startPod(this.ns, name, options);
    await waitForWrites(this.metrics);
    return app;
  }

  async stopAgent(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await this.#agent?.stop(signal);
  }

  log(): string {
    return this.#agent?.output() ?? '';
  }

  readonly metrics = (): Promise<Metrics> => cluster.agent.metrics(this.#url);

  async errors(cause: string): Promise<number> {
    return (await this.metrics()).errors(cause);
  }

  /** An agent that runs as root starts its own. */
  launcher(): NodeProcess | undefined {
    return cluster.node.processes().find(({ name, parent }) => name === 'nsprobe-launch' && parent === this.pid);
  }

  helpers(): NodeProcess[] {
    const launcher = this.launcher();
    return cluster.agent.helpers().filter(({ parent }) => parent === launcher?.pid);
  }
}

/** `it`, with a `rig` whose agent is yet to be started. The file must call `installAccountOnly` first. */
export const it = test.extend<{ rig: Rig }>({
  rig: async ({ task }, use) => {
    const ns = await new CalmNamespace(cluster, `fault-${randomUUID().slice(0, 8)}`).create();
    const rig = new Rig(ns, await ApiProxy.start(ns.name), await tokenBoundTo('Node', cluster.node.name));
    await use(rig);
    if (task.result?.state === 'fail') console.error(`The agent of "${task.name}" logged:\n${rig.log()}`);
    await rig.stopAgent();
    rig.proxy.close();
    await ns.remove();
  },
});
