import type { LauncherAddress } from '../launcher/orders.js';
import type { Survey } from '../proc/net.js';
import { AgentError } from '../util/agent-error.js';
import { backoffMs } from '../util/backoff.js';
import type { Clock } from '../util/clock.js';
import type { HelperListener } from './helper.js';
import type { Sandbox } from './locate.js';
import { asRelayError, NOT_RUNNING } from './relay-errors.js';
import { Relay } from './relay.js';

/** Each try costs the node a process, and a pod can make every one fail. So its own failures wait longer. */
const MAX_RETRY_MS = { ofNode: 5000, ofPod: 60_000 };
/** A relay that has lasted this long has its earlier failures forgotten. */
const STEADY_MS = 60_000;

/** Keeps one stream open to the relay in a pod's sidecar. It is what PodNetwork is to a pod that is not sandboxed. */
export class RelayNetwork {
  readonly #launcher: LauncherAddress;
  readonly #clock: Clock;
  readonly #listener: HelperListener;
  #sandbox: Sandbox | undefined;
  #relay: Relay | undefined;
  #openedAt = 0;
  #opening: Promise<Relay> | undefined;
  #podsFailures = 0;
  #nodesFailures = 0;
  #failure: { error: AgentError; retryAt: number } | undefined;

  constructor(launcher: LauncherAddress, clock: Clock, listener: HelperListener) {
    this.#launcher = launcher;
    this.#clock = clock;
    this.#listener = listener;
  }

  update(sandbox: Sandbox | undefined): void {
    const isSameSidecar = sandbox?.relayId === this.#sandbox?.relayId;
    this.#sandbox = sandbox;
    if (isSameSidecar) return;
    if (this.#relay?.alive) this.#noteEnd(new AgentError('relay', NOT_RUNNING));
    this.#relay?.stop();
    this.#relay = undefined;
    // A pod's status can name a new container as often as its author likes, so a long wait stands.
    if (this.#failure && this.#failure.retryAt < this.#clock.now() + MAX_RETRY_MS.ofNode) this.#failure = undefined;
  }

  /** Rejects with an AgentError. */
  enter(): Promise<Relay> {
    if (this.#relay?.alive) return Promise.resolve(this.#relay);
    if (this.#failure && this.#clock.now() < this.#failure.retryAt) return Promise.reject(this.#failure.error);
    return (this.#opening ??= this.#open().finally(() => (this.#opening = undefined)));
  }

  /** A relay ends with its sandbox, so it is never left in an abandoned one. */
  recheck(): Promise<void> {
    return Promise.resolve();
  }

  async survey(): Promise<Survey | undefined> {
    return this.#relay?.alive ? this.#relay.survey() : undefined;
  }

  async readFile(path: string): Promise<Buffer> {
    return (await this.enter()).readFile(path);
  }

  async #open(): Promise<Relay> {
    const { podUid = '', relayId } = this.#sandbox ?? {};
    // Every pod that starts or ends goes through this, so as with a namespace it is an error only once it has lasted.
    if (relayId === undefined) throw new AgentError('namespace', NOT_RUNNING);
    const listener = { ...this.#listener, onLost: (error: AgentError) => this.#onLost(error) };
    try {
      const relay = await Relay.start(this.#launcher, { podUid, containerId: relayId }, listener);
      if (relayId !== this.#sandbox?.relayId) {
        relay.stop();
        throw new AgentError('relay', NOT_RUNNING);
      }
      this.#openedAt = this.#clock.now();
      this.#nodesFailures = 0;
      return (this.#relay = relay);
    } catch (error) {
      throw this.#recordFailure(error instanceof AgentError ? error : asRelayError(error));
    }
  }

  #onLost(error: AgentError): void {
    this.#noteEnd(error);
    this.#listener.onLost?.(error);
  }

  #noteEnd(error: AgentError): void {
    if (this.#clock.now() - this.#openedAt >= STEADY_MS) this.#podsFailures = 0;
    this.#recordFailure(error);
  }

  #recordFailure(error: AgentError): AgentError {
    const waitMs =
      error.cause === 'relay'
        ? backoffMs(++this.#podsFailures, MAX_RETRY_MS.ofPod)
        : backoffMs(++this.#nodesFailures, MAX_RETRY_MS.ofNode);
    this.#failure = { error, retryAt: this.#clock.now() + waitMs };
    return error;
  }
}
