import type { V1Service } from '@kubernetes/client-node';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { cluster, type Namespace, waitFor } from '../cluster/index.js';
import { waitForForwarding } from '../cluster/node/kube-proxy.js';

const PAUSE_MS = 50;
/** A quarter of an hour of them. */
const MAX_REQUESTS = 18_000;

/** A client that keeps asking one Service, each time on a new connection. */
export class Traffic {
  /** A status, or what went wrong. */
  readonly answers: { at: number; status: string }[] = [];
  #isRunning = true;
  readonly #done: Promise<void>;

  private constructor(readonly address: string) {
    this.#done = this.#run();
  }

  /** Makes a Service for the pods with the label `app: name`, and waits until it answers. */
  static async start(ns: Namespace, name: string): Promise<Traffic> {
    const spec = { selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }] };
    const service = await cluster.api.post<V1Service>(`${ns.path}/services`, { metadata: { name }, spec });
    await waitForForwarding(cluster.node, service.spec!.clusterIP!);
    const traffic = new Traffic(service.spec!.clusterIP!);
    await traffic.waitForOnly('200');
    return traffic;
  }

  /** The distinct ones. */
  statusesSince(time: number): string[] {
    return [...new Set(this.answers.filter(({ at }) => at >= time).map(({ status }) => status))].sort();
  }

  /** Waits for so many more in a row that none of two endpoints can have been missed by chance. */
  async waitForOnly(status: string): Promise<void> {
    const from = this.answers.length;
    const isSteady = () => {
      const latest = this.answers.slice(from).slice(-30);
      return latest.length === 30 && latest.every((answer) => answer.status === status);
    };
    await waitFor(`30 answers of ${status} in a row from ${this.address}`, isSteady, { timeoutMs: 120_000 });
  }

  stop(): Promise<void> {
    this.#isRunning = false;
    return this.#done;
  }

  async #run(): Promise<void> {
    while (this.#isRunning && this.answers.length < MAX_REQUESTS) {
      const at = Date.now();
      this.answers.push({ at, status: await this.#ask().catch(String) });
      await sleep(PAUSE_MS);
    }
  }

  async #ask(): Promise<string> {
    const socket = await cluster.node.connect(this.address, 80);
    socket.write('GET / HTTP/1.1\r\nHost: web\r\n\r\n');
    const answer = once(socket, 'data', { signal: AbortSignal.timeout(5000) }).finally(() => socket.destroy());
    return String(await answer).split(' ')[1]!;
  }
}
