// All that the agent needs of the machine that it runs on. linux-node.ts has the real thing.
import type { PodTransport } from '../net/pod-transport.js';
import type { Survey } from '../proc/net.js';
import type { Usage } from '../proc/usage.js';
import type { Runtime } from '../runtime/runtime.js';
import type { HelperListener } from '../transport/helper.js';
import type { Sandbox } from '../transport/locate.js';
import type { NetworkListener } from '../transport/pod-network.js';

export interface NodeParts {
  /** Undefined while liveness is off. */
  readonly runtime: Pick<Runtime, 'podOfRunning' | 'stop'> | undefined;
  /** Rejects unless the launcher answers. */
  pingLauncher(): Promise<void>;
  /** Starts a helper in that pod and ends it. Rejects if it cannot. */
  tryEntering(sandbox: Sandbox): Promise<void>;
  /** Resolves once the pod has no process left, or `signal` aborts. */
  untilPodEnds(podUid: string, signal: AbortSignal): Promise<void>;
  helperCount(): number;
  /** Called once all of the node's pods are known. Until then, a process could be taken for another pod's. */
  useContainers(ids: () => ReadonlySet<string>): void;
  accessTo(podUid: string, listener: NetworkListener): PodAccess;
  /** For a pod that is probed through its relay. */
  relayTo(listener: HelperListener): PodAccess;
}

/** The ways into one pod. */
export interface PodAccess {
  readonly network: {
    /** With no sandbox, it lets go of the pod's namespace. */
    update(sandbox: Sandbox | undefined): void;
    enter(): Promise<PodTransport>;
    /** For after a failure, which is also what an abandoned namespace gives. Never rejects. */
    recheck(): Promise<void>;
    survey(): Promise<Survey | undefined>;
  };
  readonly files: { read(containerId: string, path: string): Promise<Buffer> };
  /** Gives undefined if the container cannot be read. Never rejects. */
  readonly usage: { read(containerId: string): Promise<Usage | undefined> };
  /** Tells the listener when one of these containers exits. */
  readonly exitWatch: { update(containerIds: readonly string[], hostPID: boolean): void };
}
