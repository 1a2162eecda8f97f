import { type PodEvent, type PodRef, timestamp } from '../conditions/types.js';
import { backoffMs } from '../util/backoff.js';
import { type Clock, sleep } from '../util/clock.js';
import { Semaphore } from '../util/semaphore.js';
import { TokenBucket } from '../util/token-bucket.js';
import { ApiError, retryAfterMsOf } from './api-error.js';
import type { RequestClient } from './api.js';
import { EventBacklog } from './event-backlog.js';

const MAX_IN_FLIGHT = 32;
const MAX_TRIES = 10;
const MAX_BACKOFF_MS = 5000;
/** For the whole node, so that an outage is not met with a retry for every namespace. */
const RETRIES_PER_SECOND = 2;

export interface RecorderOptions {
  readonly client: RequestClient;
  /** Who speaks: an agent names its node too. */
  readonly source: { readonly component: string; readonly host?: string };
  readonly clock: Clock;
  readonly onDropped: (error: unknown) => void;
}

/**
 * Creates Events, apart from condition writes. Each namespace's go one at a time and in order, so a namespace whose
 * Events hang, as behind its own admission webhook, holds up no other.
 */
export class EventRecorder {
  readonly #options: RecorderOptions;
  readonly #backlog = new EventBacklog();
  readonly #sendingNamespaces = new Set<string>();
  readonly #inFlight = new Semaphore(MAX_IN_FLIGHT);
  readonly #retries = new TokenBucket(1, RETRIES_PER_SECOND);
  #serial = 0;

  constructor(options: RecorderOptions) {
    this.#options = options;
  }

  record(pod: PodRef, event: PodEvent): void {
    const hadRoom = this.#backlog.add({ pod, essential: event.essential ?? false, body: this.#bodyOf(pod, event) });
    if (!hadRoom) this.#options.onDropped(new Error('too many Events are waiting'));
    if (!this.#sendingNamespaces.has(pod.namespace)) void this.#sendAll(pod.namespace);
  }

  #bodyOf({ namespace, name, uid }: PodRef, { type, reason, message }: PodEvent): object {
    const { clock, source } = this.#options;
    const at = Math.floor(clock.wallTime());
    // The name is fixed now, so that a retry cannot create the Event twice.
    const suffix = `${at.toString(16)}${(this.#serial++ % 0x10000).toString(16).padStart(4, '0')}`;
    return {
      type,
      reason,
      message,
      metadata: { name: `${name.slice(0, 230).replace(/[.-]+$/, '')}.${suffix}` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid },
      source,
      reportingComponent: source.component,
      reportingInstance: source.host,
      firstTimestamp: timestamp(at),
      lastTimestamp: timestamp(at),
      count: 1,
    };
  }

  async #sendAll(namespace: string): Promise<void> {
    this.#sendingNamespaces.add(namespace);
    for (let next = this.#backlog.takeOldest(namespace); next; next = this.#backlog.takeOldest(namespace)) {
      await this.#create(namespace, next.body).catch(this.#options.onDropped);
    }
    this.#sendingNamespaces.delete(namespace);
  }

  async #create(namespace: string, body: object): Promise<void> {
    const path = `/api/v1/namespaces/${namespace}/events`;
    for (let tries = 1; ; tries++) {
      try {
        await this.#inFlight.run(() => this.#options.client.request('POST', path, body));
        return;
      } catch (error) {
        if (error instanceof ApiError && isNoLongerNeeded(error)) return;
        const refused = error instanceof ApiError && error.status < 500 && error.status !== 429;
        if (refused) throw error;
        if (tries === MAX_TRIES) {
          // The namespace's next Event must wait as long as was asked, too.
          await sleep(this.#options.clock, retryAfterMsOf(error));
          throw error;
        }
        await this.#waitToRetry(Math.max(backoffMs(tries + 1, MAX_BACKOFF_MS), retryAfterMsOf(error)));
      }
    }
  }

  async #waitToRetry(delayMs: number): Promise<void> {
    const { clock } = this.#options;
    await sleep(clock, delayMs);
    await sleep(clock, this.#retries.spend(1, clock.now()) - clock.now());
  }
}

/** An earlier try landed, or the namespace is going or gone. */
function isNoLongerNeeded(error: ApiError): boolean {
  const isTerminating = error.hasCause(({ reason }) => reason === 'NamespaceTerminating');
  return error.reason === 'AlreadyExists' || error.isNamespaceGone || isTerminating;
}
