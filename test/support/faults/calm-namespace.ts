import type { V1Pod } from '@kubernetes/client-node';
import { TestApp, waitFor } from '../cluster/index.js';
import { Namespace } from '../cluster/namespace.js';

const POLL = { intervalMs: 400 };

/** Polls seldom: the API proxies run in the test's process, and a score of eager polls would starve them. */
export class CalmNamespace extends Namespace {
  override waitForPod(name: string, what: string, check: (pod: V1Pod) => unknown): Promise<V1Pod> {
    return super.waitForPod(name, what, check, POLL);
  }

  override async app(pod: string | V1Pod): Promise<TestApp> {
    return new CalmApp((await super.app(pod)).controlSocket);
  }
}

class CalmApp extends TestApp {
  override async waitForConnections(count: number): Promise<void> {
    const wanted = (await this.stats()).connections + count;
    await waitFor(`${count} more connections`, async () => (await this.stats()).connections >= wanted, POLL);
  }
}
