import { backoffMs } from '../backoff.js';
import { AgentError } from '../agent-error.js';
import { codeOf, messageOf } from '../errors.js';
import type { Endpoint } from '../pod-transport.js';
import { Helper, type HelperListener } from './helper.js';
import { type Anchor, locate, NoProcessError, type Sandbox } from './locate.js';
import { listenersOf } from './proc-net.js';
import { closeFd, startTimeOf } from './proc.js';
import type { Scanner } from './scanner.js';

const MAX_RETRY_MS = 5000;
const CHECK_INTERVAL_MS = 1000;

export interface NetworkListener extends HelperListener {
  /** Every container of the pod has gone from /proc, although its status does not say so yet. */
  onVanished(): void;
}

/** Keeps one helper in the network namespace that a pod's containers are in now. */
export class PodNetwork {
  readonly #scanner: Scanner;
  readonly #listener: NetworkListener;
  #sandbox: Sandbox | undefined;
  #entered: { helper: Helper; inode: number } | undefined;
  /** While this process lives, the namespace is still the pod's. */
  #anchor: Anchor | undefined;
  #verified = false;
  #entering: Promise<Helper> | undefined;
  #failure: { error: AgentError; count: number; retryAt: number } | undefined;
  #checkedAt = -Infinity;

  constructor(scanner: Scanner, listener: NetworkListener) {
    this.#scanner = scanner;
    this.#listener = listener;
  }

  /** The helper, if it can be used as it is. */
  get helper(): Helper | undefined {
    return this.#verified && this.#entered?.helper.alive ? this.#entered.helper : undefined;
  }

  /** With no sandbox, the helper goes at once: it would keep the namespace and its veth alive. */
  update(sandbox: Sandbox | undefined): void {
    const previous = this.#sandbox;
    if (JSON.stringify(sandbox) === JSON.stringify(previous)) return;
    this.#sandbox = sandbox;
    this.#failure = undefined;
    if (!sandbox?.containerIds.some((id) => id === this.#anchor?.containerId)) this.#anchor = undefined;
    if (!this.#anchor || sandbox?.podIPs.join() !== previous?.podIPs.join()) this.#verified = false;
    if (!sandbox) this.#leave();
  }

  /** What listens in the pod. Undefined if that cannot be read now. */
  async listeners(): Promise<Endpoint[] | undefined> {
    const { helper } = this;
    return helper && (await listenersOf(helper.pid).catch(() => undefined));
  }

  /** Finds the namespace and starts the helper as needed. Rejects with an AgentError. */
  enter(): Promise<Helper> {
    const { helper } = this;
    if (helper) return Promise.resolve(helper);
    if (this.#failure && performance.now() < this.#failure.retryAt) return Promise.reject(this.#failure.error);
    return (this.#entering ??= this.#enterLatest().finally(() => (this.#entering = undefined)));
  }

  /** For after a refusal, which is also what an abandoned namespace gives. Never rejects. */
  async recheck(): Promise<void> {
    const anchor = this.#anchor;
    if (!anchor || performance.now() - this.#checkedAt < CHECK_INTERVAL_MS) return;
    this.#checkedAt = performance.now();
    if (!(await hasEnded(anchor)) || anchor !== this.#anchor) return;
    this.#verified = false;
    // Every pod that ends loses its namespace. If this one has not ended, its next attempt reports the failure.
    await this.enter().catch(() => undefined);
  }

  async #enterLatest(): Promise<Helper> {
    for (let sandbox = this.#sandbox; sandbox; sandbox = this.#sandbox) {
      try {
        const helper = await this.#tryEnter(sandbox);
        // The sandbox can still change while the namespace's descriptor is being closed.
        if (helper && sandbox === this.#sandbox) return helper;
      } catch (error) {
        // Having found a process before shows that the search works on this node.
        const vanished = error instanceof NoProcessError && (await hasEnded(this.#anchor));
        if (sandbox !== this.#sandbox) continue;
        const failure = this.#recordFailure(error);
        if (vanished) this.#listener.onVanished();
        throw failure;
      }
    }
    throw new AgentError('namespace', 'the pod has no running container');
  }

  /** Gives undefined if the sandbox changed meanwhile. */
  async #tryEnter(sandbox: Sandbox): Promise<Helper | undefined> {
    const { fd, inode, anchor } = await locate(this.#scanner, sandbox);
    try {
      if (sandbox !== this.#sandbox) return undefined;
      if (this.#entered?.inode !== inode || !this.#entered.helper.alive) {
        this.#leave();
        this.#entered = { helper: await Helper.start(fd, this.#listener), inode };
      }
      if (sandbox !== this.#sandbox) {
        this.#leave();
        return undefined;
      }
      this.#anchor = anchor;
      this.#verified = true;
      this.#failure = undefined;
      return this.#entered.helper;
    } finally {
      await closeFd(fd);
    }
  }

  #recordFailure(cause: unknown): AgentError {
    const error = asAgentError(cause);
    const count = (this.#failure?.count ?? 0) + 1;
    this.#failure = { error, count, retryAt: performance.now() + backoffMs(count, MAX_RETRY_MS) };
    if (error.cause === 'namespace') this.#leave();
    return error;
  }

  #leave(): void {
    this.#entered?.helper.stop();
    this.#entered = undefined;
  }
}

/** False if that cannot be told: a process that only left its cgroup has not ended. */
async function hasEnded(anchor: Anchor | undefined): Promise<boolean> {
  if (!anchor) return false;
  return (await startTimeOf(anchor.pid).catch(() => anchor.startTime)) !== anchor.startTime;
}

function asAgentError(error: unknown): AgentError {
  if (error instanceof AgentError) return error;
  const code = codeOf(error);
  const denied = code === 'EACCES' || code === 'EPERM';
  return new AgentError(denied ? 'namespace' : 'resources', `cannot read /proc: ${code ?? messageOf(error)}`);
}
