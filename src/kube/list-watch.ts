import type { KubernetesObject, V1PodList, V1Status } from '@kubernetes/client-node';
import { backoffMs } from '../util/backoff.js';
import { type Clock, sleep, type Timer } from '../util/clock.js';
import { messageOf } from '../util/errors.js';
import { JsonLineReader, JsonListReader } from '../util/json-stream.js';
import { ApiError, retryAfterMsOf } from './api-error.js';
import type { StreamClient } from './api.js';
import { ListSchedule } from './list-schedule.js';
import { revisionOf } from './resource-version.js';

/** etcd stores at most 1.5 MiB, and JSON takes up to six bytes for one. */
const MAX_OBJECT_MIB = 16;
const MAX_WATCH_BACKOFF_MS = 3000;
/**
 * A list costs the server far more than a watch: before Kubernetes 1.31, it reads every pod from etcd. So this is as
 * long as it can be for the agent still to catch up within 10 s of a recovery.
 */
const MAX_LIST_BACKOFF_MS = 8000;
/** Longer than the API server's own limit for a request, which is 60 s. */
const LIST_STALL_MS = 90_000;
/** A watch that ends sooner counts as a failure, so that a server that ends each at once is not hammered. */
const HEALTHY_WATCH_MS = 5000;
/** A watch that fails sooner may never have reached the server, so its silence says nothing. */
const CONNECTED_WATCH_MS = 15_000;
const MIN_WATCH_SECONDS = 300;
/** By then the server has refused the watch if it is going to. */
const REVISION_CHECK_DELAY_MS = 2000;
/** A list of one name reads one key, and tells etcd's current revision whether or not there is such a pod. */
const REVISION_PATH = '/api/v1/namespaces/default/pods?fieldSelector=metadata.name%3Dnsprobe-revision-check';

export interface WatchListener<T> {
  /** An object from a list is the truth, even if its version is lower than one seen before. */
  onObject(object: T, fromList: boolean, jsonLength: number): void;
  /** A list is complete: any other object has gone. */
  onListed(uids: ReadonlySet<string>): void;
  onDelete(object: T): void;
  onContact(): void;
  onError(error: unknown): void;
}

export interface WatchOptions<T> {
  readonly client: StreamClient;
  /** Of a list. It may have a query. */
  readonly path: string;
  /** For a list that is too long for the API server to hold at once. */
  readonly pageSize?: number;
  readonly clock: Clock;
  readonly listener: WatchListener<T>;
  readonly signal: AbortSignal;
}

type WatchEvent<T> =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: T } | { type: 'ERROR'; object: V1Status };

interface Page {
  readonly metadata?: { readonly resourceVersion?: string; readonly continue?: string };
}

export function podsOfNode(nodeName: string): string {
  return `/api/v1/pods?fieldSelector=${encodeURIComponent(`spec.nodeName=${nodeName}`)}`;
}

/**
 * Lists, then watches from the list's version. After a break it resumes where it was, which is wrong if etcd has been
 * restored to an earlier revision meanwhile. Three things notice that: a check of the server's revision within
 * seconds, the watch's silence, and, in case the cluster has already passed our revision again, a later list.
 */
export class ListWatch<T extends KubernetesObject> {
  readonly #options: WatchOptions<T>;
  readonly #schedule: ListSchedule;
  #resourceVersion = '';
  #needsRevisionCheck = false;
  /** Lists that failed count, and so do those whose watch was refused at once. */
  #listsInARow = 0;
  #failedWatches = 0;
  /** Makes the open stream look at its deadline again. */
  #recheckStream: (() => void) | undefined;
  #isListWanted = false;
  #openSince = Infinity;
  #problem: string | undefined = 'no watch has opened yet';

  constructor(options: WatchOptions<T>) {
    this.#options = options;
    this.#schedule = new ListSchedule(options.clock);
  }

  /** When the watch that is open now began. Infinity between two, and during a list. */
  get openSince(): number {
    return this.#openSince;
  }

  /** Why changes are being missed, from a request that failed until the next watch opens. */
  get problem(): string | undefined {
    return this.#problem;
  }

  /** Follows the objects until `signal` aborts, whatever the API server does. Times in them are strings. */
  async run(): Promise<void> {
    const { clock, signal } = this.#options;
    while (!signal.aborted) {
      const waitMs = this.#schedule.dueInMs <= 0 ? await this.#tryList() : await this.#tryWatch();
      if (waitMs > 0) await sleep(clock, waitMs, signal);
    }
  }

  /** Brings every object again, changed or not. */
  listAgain(): void {
    this.#isListWanted = true;
    this.#leaveForList();
  }

  #leaveForList(): void {
    this.#schedule.listNow();
    this.#recheckStream?.();
  }

  /** Returns how long to wait before the next request. */
  async #tryList(): Promise<number> {
    this.#listsInARow++;
    this.#isListWanted = false;
    try {
      await this.#list();
      this.#needsRevisionCheck = false;
      this.#schedule.listed();
      // A list that had begun already is not the one that was asked for.
      if (this.#isListWanted as boolean) this.#schedule.listNow();
      return 0;
    } catch (error) {
      this.#noteFailure(error);
      return Math.max(this.#listBackoffMs(), retryAfterMsOf(error));
    }
  }

  #listBackoffMs(): number {
    // Starting at the third step, the first wait is a second.
    return backoffMs(this.#listsInARow + 2, MAX_LIST_BACKOFF_MS);
  }

  /** Returns how long to wait before the next request. */
  async #tryWatch(): Promise<number> {
    const { clock } = this.#options;
    const beganAt = clock.now();
    let retryAfterMs = 0;
    try {
      await this.#watch();
      // A watch that was left for a list that someone asked for has not failed, however short it was.
      if (this.#isListWanted) return 0;
    } catch (error) {
      this.#noteFailure(error);
      retryAfterMs = retryAfterMsOf(error);
      if (hasLostItsPlace(error)) this.#schedule.listNow();
      if (clock.now() - beganAt < CONNECTED_WATCH_MS) this.#schedule.restartSilence(retryAfterMs);
      this.#noteBreak();
    }
    this.#failedWatches = clock.now() - beganAt < HEALTHY_WATCH_MS ? this.#failedWatches + 1 : 0;
    // Without this, a server that answers lists but refuses to watch from them would be listed as often as watched.
    const listWasInVain = this.#listsInARow > 0 && this.#failedWatches > 0 && this.#schedule.dueInMs <= 0;
    if (listWasInVain) return Math.max(this.#listBackoffMs(), retryAfterMs);
    this.#listsInARow = 0;
    return Math.max(backoffMs(this.#failedWatches, MAX_WATCH_BACKOFF_MS), retryAfterMs);
  }

  /** A consistent read: a lagging cache could show a container as it was before a restart. */
  async #list(): Promise<void> {
    const { listener, pageSize } = this.#options;
    const uids = new Set<string>();
    const query = new URLSearchParams(pageSize ? { limit: String(pageSize) } : {});
    let page = await this.#readPage(query, uids);
    while (page?.metadata?.continue) {
      query.set('continue', page.metadata.continue);
      page = await this.#readPage(query, uids);
    }
    const resourceVersion = page?.metadata?.resourceVersion;
    // Some other JSON, taken for an empty list, would end the probing of every pod.
    if (!resourceVersion) throw new Error('the answer is not a list');
    this.#resourceVersion = resourceVersion;
    listener.onContact();
    listener.onListed(uids);
  }

  async #readPage(query: URLSearchParams, uids: Set<string>): Promise<Page | null> {
    const { clock, listener } = this.#options;
    const reader = new JsonListReader({
      maxBytes: MAX_OBJECT_MIB * 2 ** 20,
      onValue: (value, length) => {
        const object = value as T;
        uids.add(object.metadata?.uid ?? '');
        listener.onObject(object, true, length);
      },
      onTooLarge: () => this.#reportTooLarge(),
    });
    let lastDataAt = clock.now();
    const receive = (chunk: Buffer): void => {
      lastDataAt = clock.now();
      reader.write(chunk);
    };
    const outcome = await this.#stream(query, receive, () => lastDataAt + LIST_STALL_MS - clock.now());
    if (outcome === 'left') throw new Error(`the API server sent nothing for ${LIST_STALL_MS / 1000} s`);
    return reader.end() as Page | null;
  }

  /** Follows the objects until the server ends the watch or a list is due. */
  async #watch(): Promise<void> {
    const { clock } = this.#options;
    const timeoutSeconds = Math.round(MIN_WATCH_SECONDS * (1 + Math.random()));
    const query = new URLSearchParams({
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#resourceVersion,
      timeoutSeconds: String(timeoutSeconds),
    });
    const reader = new JsonLineReader({
      maxBytes: MAX_OBJECT_MIB * 2 ** 20,
      onValue: (event, length) => this.#handle(event as WatchEvent<T>, length),
      onTooLarge: () => {
        this.#reportTooLarge();
        this.#schedule.listEventually();
      },
    });
    const beganAt = clock.now();
    const check = clock.after(REVISION_CHECK_DELAY_MS, () => void this.#checkRevisionIfNeeded());
    const receive = (chunk: Buffer): void => reader.write(chunk);
    const onOpen = (): void => {
      this.#openSince = clock.now();
      this.#problem = undefined;
    };
    try {
      const outcome = await this.#stream(query, receive, () => this.#schedule.dueInMs, onOpen);
      const endedEarly = clock.now() - beganAt < (timeoutSeconds - 1) * 1000;
      if (outcome === 'ended' && endedEarly) this.#noteBreak();
    } finally {
      check.cancel();
      this.#openSince = Infinity;
    }
  }

  #handle({ type, object }: WatchEvent<T>, length: number): void {
    const { listener } = this.#options;
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object);
    this.#schedule.restartSilence();
    listener.onContact();
    if (type === 'DELETED') listener.onDelete(object);
    else if (type !== 'BOOKMARK') listener.onObject(object, false, length);
    this.#resourceVersion = object.metadata?.resourceVersion ?? this.#resourceVersion;
  }

  #noteBreak(): void {
    this.#needsRevisionCheck = true;
    this.#schedule.listEventually();
  }

  async #checkRevisionIfNeeded(): Promise<void> {
    if (!this.#needsRevisionCheck) return;
    this.#needsRevisionCheck = false;
    const ours = revisionOf(this.#resourceVersion);
    // If this fails, the watch's silence or the later list does its job.
    const list = await this.#options.client.request<V1PodList>('GET', REVISION_PATH).catch(() => undefined);
    const servers = revisionOf(list?.metadata?.resourceVersion);
    if (servers !== 0n && servers < ours) this.#leaveForList();
  }

  /** Streams until the server ends the response, or until we leave it because `msLeft` has run out. */
  async #stream(
    query: URLSearchParams,
    receive: (chunk: Buffer) => void,
    msLeft: () => number,
    onOpen?: () => void,
  ): Promise<'ended' | 'left'> {
    const { client, clock, signal, path } = this.#options;
    const url = query.size === 0 ? path : `${path}${path.includes('?') ? '&' : '?'}${query.toString()}`;
    // Between two pages, there was no stream for an abort to end.
    signal.throwIfAborted();
    const controller = new AbortController();
    const leave = (): void => controller.abort();
    const leaveIfDue = (): void => {
      timer.cancel();
      if (msLeft() <= 0) leave();
      else timer = clock.after(msLeft(), leaveIfDue);
    };
    let timer: Timer = clock.after(msLeft(), leaveIfDue);
    this.#recheckStream = leaveIfDue;
    signal.addEventListener('abort', leave);
    try {
      await client.stream(url, receive, controller.signal, onOpen);
    } catch (error) {
      if (!controller.signal.aborted) throw error;
    } finally {
      timer.cancel();
      this.#recheckStream = undefined;
      signal.removeEventListener('abort', leave);
    }
    return controller.signal.aborted ? 'left' : 'ended';
  }

  #noteFailure(error: unknown): void {
    // History expires in the ordinary course of things.
    const isExpiry = error instanceof ApiError && error.status === 410;
    if (isExpiry || this.#options.signal.aborted) return;
    this.#problem = messageOf(error);
    this.#options.listener.onError(error);
  }

  #reportTooLarge(): void {
    this.#options.listener.onError(new Error(`an object of over ${MAX_OBJECT_MIB} MiB as JSON was passed over`));
  }
}

/** The server no longer has, or never had, the version that we are at; or an event was lost to a parse error. */
function hasLostItsPlace(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof SyntaxError;
  return error.status === 410 || error.hasCause(({ reason }) => reason === 'ResourceVersionTooLarge');
}
