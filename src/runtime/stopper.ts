import type { Runtime } from './runtime.js';

export interface StopRequest {
  readonly containerId: string;
  readonly podUid: string;
  readonly graceSeconds: number;
  /** Asked again at the last moment. */
  stillWanted(): boolean;
  onStopping(): void;
}

/** The only code of the agent that asks for a container to be stopped. It asks at most once for each. */
export class Stopper {
  readonly #runtime: Pick<Runtime, 'podOfRunning' | 'stop'>;
  readonly #claimed = new Set<string>();

  constructor(runtime: Pick<Runtime, 'podOfRunning' | 'stop'>) {
    this.#runtime = runtime;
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
      asked = true;
      request.onStopping();
      await this.#runtime.stop(containerId, podUid, request.graceSeconds);
    } catch (error) {
      // A runtime that restarted during the call has dropped it, and the container would hang for ever.
      asked = false;
      throw error;
    } finally {
      if (!asked) this.#claimed.delete(containerId);
    }
  }

  retain(containerIds: ReadonlySet<string>): void {
    for (const id of this.#claimed) if (!containerIds.has(id)) this.#claimed.delete(id);
  }
}
