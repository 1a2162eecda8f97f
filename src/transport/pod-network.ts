import { throughLauncher } from '../launcher/helper-channel.js';
import type { LauncherAddress } from '../launcher/orders.js';
import { shareNetwork, type Survey, surveyOf } from '../proc/net.js';
import { hasEnded, type Task } from '../proc/process.js';
import type { Scanner } from '../proc/scanner.js';
import { AgentError } from '../util/agent-error.js';
import { backoffMs } from '../util/backoff.js';
import type { Clock } from '../util/clock.js';
import { codeOf, messageOf } from '../util/errors.js';
import { Helper, type HelperListener } from './helper.js';
import { ForeignNetworkError, holdsNoIP, holdsOneOf, locate, NoProcessError, type Sandbox } from './locate.js';

const MAX_RETRY_MS = 5000;
/** That is unlikely to change, and each look reads every process of the node. */
const FOREIGN_NETWORK_RETRY_MS = 60_000;
const CHECK_INTERVAL_MS = 1000;

export interface NetworkListener extends HelperListener {
  /** These containers have gone from /proc, although the pod's status does not say so yet. */
  onVanished(containerIds: readonly string[]): void;
}

/** Keeps one helper in the network namespace that a pod's containers are in now. */
export class PodNetwork {
  readonly #scanner: Scanner;
  readonly #launcher: LauncherAddress;
  readonly #clock: Clock;
  readonly #listener: NetworkListener;
  #sandbox: Sandbox | undefined;
  #helper: Helper | undefined;
  /** While this process lives, the namespace is still the pod's. */
  #anchor: { process: Task; containerId: string } | undefined;
  #verified = false;
  #entering: Promise<Helper> | undefined;
  #failure: { error: AgentError; count: number; retryAt: number } | undefined;
  #checkedAt = -Infinity;

  constructor(scanner: Scanner, launcher: LauncherAddress, clock: Clock, listener: NetworkListener) {
    this.#clock = clock;
    this.#scanner = scanner;
    this.#launcher = launcher;
    this.#listener = listener;
  }

  /** The helper, if it can be used as it is. */
  get helper(): Helper | undefined {
    return this.#verified && this.#helper?.alive ? this.#helper : undefined;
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

  /** Undefined if that cannot be read now. */
  async survey(): Promise<Survey | undefined> {
    const { helper } = this;
    return helper && (await surveyOf(helper.pid).catch(() => undefined));
  }

  /** Finds the namespace and starts the helper as needed. Rejects with an AgentError. */
  enter(): Promise<Helper> {
    const { helper } = this;
    if (helper) return Promise.resolve(helper);
    if (this.#failure && this.#clock.now() < this.#failure.retryAt) return Promise.reject(this.#failure.error);
    return (this.#entering ??= this.#enterLatest().finally(() => (this.#entering = undefined)));
  }

  /** For after a refusal, which is also what an abandoned namespace gives. Never rejects. */
  async recheck(): Promise<void> {
    const anchor = this.#anchor;
    if (!anchor || this.#clock.now() - this.#checkedAt < CHECK_INTERVAL_MS) return;
    this.#checkedAt = this.#clock.now();
    if (!(await hasEnded(anchor.process)) || anchor !== this.#anchor) return;
    this.#verified = false;
    // Every pod that ends loses its namespace. If this one has not ended, its next attempt reports the failure.
    await this.enter().catch(() => undefined);
  }

  async #enterLatest(): Promise<Helper> {
    for (let sandbox = this.#sandbox; sandbox; sandbox = this.#sandbox) {
      try {
        const helper = await this.#tryEnter(sandbox);
        if (helper && sandbox === this.#sandbox) return helper;
      } catch (error) {
        // Having found a process before shows that the search works on this node.
        const vanished = error instanceof NoProcessError && this.#anchor && (await hasEnded(this.#anchor.process));
        if (sandbox !== this.#sandbox) continue;
        const failure = this.#recordFailure(error);
        if (vanished) this.#listener.onVanished(sandbox.containerIds);
        throw failure;
      }
    }
    throw new AgentError('namespace', 'the pod has no running container');
  }

  /** Gives undefined if the sandbox changed meanwhile. */
  async #tryEnter(sandbox: Sandbox): Promise<Helper | undefined> {
    const { anchor, entrance } = await locate(this.#scanner, sandbox);
    let helper = this.#helper;
    if (!helper?.alive || !(await shareNetwork(helper.pid, entrance.pid))) {
      if (sandbox !== this.#sandbox) return undefined;
      this.#leave();
      helper = this.#helper = await Helper.start(throughLauncher(this.#launcher, entrance), this.#listener);
      // The process may have moved to another namespace since it was looked at.
      if (!(await holdsOneOf(helper.pid, sandbox.podIPs))) {
        this.#leave();
        throw holdsNoIP(sandbox.podIPs);
      }
    }
    if (!this.#sandbox) this.#leave();
    if (sandbox !== this.#sandbox) return undefined;
    this.#anchor = { process: anchor, containerId: entrance.containerId };
    this.#verified = true;
    this.#failure = undefined;
    return helper;
  }

  #recordFailure(cause: unknown): AgentError {
    const error = asAgentError(cause);
    const count = (this.#failure?.count ?? 0) + 1;
    const waitMs = error instanceof ForeignNetworkError ? FOREIGN_NETWORK_RETRY_MS : backoffMs(count, MAX_RETRY_MS);
    this.#failure = { error, count, retryAt: this.#clock.now() + waitMs };
    if (error.cause === 'namespace') this.#leave();
    return error;
  }

  #leave(): void {
    this.#helper?.stop();
    this.#helper = undefined;
    this.#verified = false;
  }
}

function asAgentError(error: unknown): AgentError {
  if (error instanceof AgentError) return error;
  return new AgentError('resources', `cannot read /proc: ${codeOf(error) ?? messageOf(error)}`);
}
