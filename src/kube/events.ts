import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../backoff.js';
import type { ApiClient } from './client.js';
import { type PodRef, timestamp } from './conditions.js';
import { ApiError } from './exchange.js';

const MAX_QUEUED = 500;
const MAX_TRIES = 10;
const MAX_BACKOFF_MS = 5000;

export interface PodEvent {
  readonly type: 'Normal' | 'Warning';
  readonly reason: string;
  readonly message: string;
}

/** Creates Events one at a time, apart from condition writes. In a long outage it drops the oldest. */
export class EventRecorder {
  readonly #queue: { pod: PodRef; event: PodEvent; at: number; name: string }[] = [];
  #draining = false;
  #serial = 0;

  constructor(
    private readonly client: ApiClient,
    private readonly nodeName: string,
    private readonly onDropped: (error: unknown) => void,
  ) {}

  record(pod: PodRef, event: PodEvent): void {
    const at = Date.now();
    // The name is fixed now, so that a retry cannot create the Event twice.
    const suffix = `${at.toString(16)}${(this.#serial++ % 0x10000).toString(16).padStart(4, '0')}`;
    const name = `${pod.name.slice(0, 230).replace(/[.-]+$/, '')}.${suffix}`;
    if (this.#queue.push({ pod, event, at, name }) > MAX_QUEUED) {
      this.#queue.shift();
      this.onDropped(new Error('too many Events are waiting'));
    }
    if (!this.#draining) void this.#drain();
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    for (let next = this.#queue.shift(); next; next = this.#queue.shift()) {
      const { pod, event, at, name } = next;
      await this.#create(pod.namespace, {
        ...event,
        metadata: { name },
        involvedObject: { apiVersion: 'v1', kind: 'Pod', ...pod },
        source: { component: 'nsprobe', host: this.nodeName },
        reportingComponent: 'nsprobe',
        reportingInstance: this.nodeName,
        firstTimestamp: timestamp(at),
        lastTimestamp: timestamp(at),
        count: 1,
      }).catch(this.onDropped);
    }
    this.#draining = false;
  }

  async #create(namespace: string, body: object): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        await this.client.request('POST', `/api/v1/namespaces/${namespace}/events`, body);
        return;
      } catch (error) {
        if (error instanceof ApiError && isMoot(error)) return;
        const refused = error instanceof ApiError && error.status < 500 && error.status !== 429;
        if (refused || tries === MAX_TRIES) throw error;
        const askedMs = error instanceof ApiError ? Math.min(error.retryAfterMs, MAX_BACKOFF_MS) : 0;
        await sleep(Math.max(backoffMs(tries + 1, MAX_BACKOFF_MS), askedMs));
      }
    }
  }
}

/** An earlier try landed, or the namespace is being deleted. */
function isMoot({ status, message }: ApiError): boolean {
  return status === 409 || status === 404 || (status === 403 && message.includes('being terminated'));
}
