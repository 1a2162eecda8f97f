import { type Clock, sleep } from '../util/clock.js';
import { OUTLASTED_GRACE, secondsLeft } from './grace.js';
import { NotBegunError, type Runtime } from './runtime.js';
import { StopPlaces } from './stop-places.js';

/** Each question about kubelet is a request to the API server, and a draining app fails every attempt. */
const ASK_AGAIN_MS = 10_000;

export interface StopRequest {
  readonly containerId: string;
  readonly podUid: string;
  readonly namespace?: string;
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

/** What is remembered of a container that has been up for a stop, for as long as the node has it. */
interface Progress {
  /** A stop is waiting, under way or done. */
  isClaimed: boolean;
  /** Set once its hook may have run, which is when its grace period began. */
  hookBeganAt: number | undefined;
  readonly gone: AbortController;
}

/** The only code of the agent that asks for a container to be stopped. It asks at most once for each. */
export class Stopper {
  readonly #runtime: Pick<Runtime, 'podOfRunning' | 'stop'>;
  readonly #clock: Clock;
  readonly #places = new StopPlaces();
  readonly #containers = new Map<string, Progress>();

  constructor(runtime: Pick<Runtime, 'podOfRunning' | 'stop'>, clock: Clock) {
    this.#runtime = runtime;
    this.#clock = clock;
  }

  /** If it rejects, a later failure of the probe may try again. */
  async stop(request: StopRequest): Promise<void> {
    const progress = this.#progressOf(request.containerId);
    if (progress.isClaimed) return;
    progress.isClaimed = true;
    const release = await this.#places.acquire(request, progress.gone.signal);
    let isStopped = false;
    try {
      if (!release || !(await this.#isDue(request))) return;
      request.onStopping();
      await this.#carryOut(request, progress);
      isStopped = true;
    } finally {
      // A runtime that restarted during the call has dropped it, and the container would hang for ever.
      progress.isClaimed = isStopped;
      release?.();
    }
  }

  /** Forgets every other container, and ends whatever waits on its behalf. */
  retain(containerIds: ReadonlySet<string>): void {
    for (const [id, { gone }] of this.#containers) {
      if (containerIds.has(id)) continue;
      this.#containers.delete(id);
      gone.abort();
    }
  }

  #progressOf(containerId: string): Progress {
    const known = this.#containers.get(containerId);
    const progress = known ?? { isClaimed: false, hookBeganAt: undefined, gone: new AbortController() };
    this.#containers.set(containerId, progress);
    return progress;
  }

  async #isDue(request: StopRequest): Promise<boolean> {
    const { containerId, podUid } = request;
    const owner = await this.#runtime.podOfRunning(containerId);
    if (owner === undefined || !request.stillWanted()) return false;
    if (owner !== podUid) throw new Error(`container ${containerId} belongs to another pod, and was left alone`);
    const isKubeletStopping = await request.isKubeletStopping();
    if (isKubeletStopping) await sleep(this.#clock, ASK_AGAIN_MS);
    return !isKubeletStopping && request.stillWanted();
  }

  async #carryOut(request: StopRequest, progress: Progress): Promise<void> {
    const { containerId, podUid, graceSeconds, callHttpHook } = request;
    const isRetry = progress.hookBeganAt !== undefined;
    const began = (progress.hookBeganAt ??= this.#clock.now());
    if (!isRetry) await this.#runHttpHook(request, progress.gone.signal);
    try {
      const seconds = secondsLeft(graceSeconds, this.#clock.now() - began);
      const hookFailure = await this.#runtime.stop(containerId, podUid, seconds);
      if (hookFailure !== undefined) request.onHookFailed(hookFailure);
    } catch (error) {
      if (error instanceof NotBegunError && !isRetry && !callHttpHook) progress.hookBeganAt = undefined;
      throw error;
    }
  }

  /** The agent makes this request, since only it can reach into the pod. */
  async #runHttpHook(request: StopRequest, gone: AbortSignal): Promise<void> {
    const { graceSeconds, callHttpHook } = request;
    if (!callHttpHook || graceSeconds <= 0) return;
    const calledOff = new AbortController();
    const callOff = (): void => calledOff.abort();
    gone.addEventListener('abort', callOff);
    const outlasted = sleep(this.#clock, graceSeconds * 1000, calledOff.signal).then(() => OUTLASTED_GRACE);
    const failure = await Promise.race([callHttpHook(calledOff.signal), outlasted]);
    callOff();
    if (failure !== undefined && !gone.aborted) request.onHookFailed(failure);
  }
}
