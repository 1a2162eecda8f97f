import { type Clock, sleep, type Timer } from '../util/clock.js';
import { OUTLASTED_GRACE, secondsLeft } from './grace.js';
import type { Runtime } from './runtime.js';

/** Each question about kubelet is a request to the API server, and a draining app fails every attempt. */
const ASK_AGAIN_MS = 10_000;

export interface StopRequest {
  readonly containerId: string;
  readonly podUid: string;
  readonly graceSeconds: number;
  /** Whether kubelet is ending the container already. Never rejects. */
  isKubeletStopping(): Promise<boolean>;
  /** Asked again at the last moment. */
  stillWanted(): boolean;
  onStopping(): void;
  /** Set if the container's preStop hook is an httpGet. It gives the cause if that fails, and never rejects. */
  readonly callHttpHook?: ((signal: AbortSignal) => Promise<string | undefined>) | undefined;
  onHookFailed(cause: string): void;
}

/** The only code of the agent that asks for a container to be stopped. It asks at most once for each. */
export class Stopper {
  readonly #runtime: Pick<Runtime, 'podOfRunning' | 'stop'>;
  readonly #clock: Clock;
  readonly #claimed = new Set<string>();

  constructor(runtime: Pick<Runtime, 'podOfRunning' | 'stop'>, clock: Clock) {
    this.#runtime = runtime;
    this.#clock = clock;
  }

  /** If it rejects, a later failure of the probe may try again. */
  async stop(request: StopRequest): Promise<void> {
    const { containerId, podUid } = request;
    if (this.#claimed.has(containerId)) return;
    this.#claimed.add(containerId);
    let asked = false;
    try {
      const owner = await this.#runtime.podOfRunning(containerId);
      if (owner === undefined || !request.stillWanted()) return;
      if (owner !== podUid) throw new Error(`container ${containerId} belongs to another pod, and was left alone`);
      const isKubeletStopping = await request.isKubeletStopping();
      if (isKubeletStopping) await sleep(this.#clock, ASK_AGAIN_MS);
      if (isKubeletStopping || !request.stillWanted()) return;
      asked = true;
      request.onStopping();
      const hookFailure = await this.#runtime.stop(containerId, podUid, await this.#graceAfterHttpHook(request));
      if (hookFailure !== undefined) request.onHookFailed(hookFailure);
    } catch (error) {
      // A runtime that restarted during the call has dropped it, and the container would hang for ever.
      asked = false;
      throw error;
    } finally {
      if (!asked) this.#claimed.delete(containerId);
    }
  }

  /** The agent makes this request, since only it can reach into the pod. */
  async #graceAfterHttpHook(request: StopRequest): Promise<number> {
    const { graceSeconds, callHttpHook } = request;
    if (!callHttpHook || graceSeconds <= 0) return graceSeconds;
    const began = this.#clock.now();
    const calledOff = new AbortController();
    let timer: Timer | undefined;
    const outlasted = new Promise<string>((resolve) => {
      timer = this.#clock.after(graceSeconds * 1000, () => resolve(OUTLASTED_GRACE));
    });
    const failure = await Promise.race([callHttpHook(calledOff.signal), outlasted]);
    timer?.cancel();
    calledOff.abort();
    if (failure !== undefined) request.onHookFailed(failure);
    return secondsLeft(graceSeconds, this.#clock.now() - began);
  }

  retain(containerIds: ReadonlySet<string>): void {
    for (const id of this.#claimed) if (!containerIds.has(id)) this.#claimed.delete(id);
  }
}
