import type { V1Pod, V1PodList, V1Status } from '@kubernetes/client-node';
import { backoffMs } from '../util/backoff.js';
import { type Clock, sleep, type Timer } from '../util/clock.js';
import { JsonLineReader, JsonListReader } from '../util/json-stream.js';
import { ApiError, retryAfterMsOf } from './api-error.js';
import type { StreamClient } from './api.js';
import { ListSchedule } from './list-schedule.js';
import { revisionOf } from './resource-version.js';

/** etcd stores at most 1.5 MiB, and JSON takes up to six bytes for one. */
const MAX_POD_MIB = 16;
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

export interface PodListener {
  /** A pod from a list is the truth, even if its version is lower than one seen before. */
  onPod(pod: V1Pod, fromList: boolean): void;
  /** A list is complete: any other pod has gone. */
  onListed(uids: ReadonlySet<string>): void;
  onDelete(pod: V1Pod): void;
  onContact(): void;
  onError(error: unknown): void;
}

export interface WatchOptions {
  readonly client: StreamClient;
  /** Of a list of pods, with a query. */
  readonly path: string;
  readonly clock: Clock;
  readonly listener: PodListener;
  readonly signal: AbortSignal;
}

type WatchEvent =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: V1Pod } | { type: 'ERROR'; object: V1Status };

export function podsOfNode(nodeName: string): string {
  return `/api/v1/pods?fieldSelector=${encodeURIComponent(`spec.nodeName=${nodeName}`)}`;
}

/**
 * Lists, then watches from the list's version. After a break it resumes where it was, which is wrong if etcd has been
 * restored to an earlier revision meanwhile. Three things notice that: a check of the server's revision within
 * seconds, the watch's silence, and, in case the cluster has already passed our revision again, a later list.
 */
export class PodWatch {
  readonly #options: WatchOptions;
  readonly #schedule: ListSchedule;
  #resourceVersion = '';
  #needsRevisionCheck = false;
  /** Lists that failed count, and so do those whose watch was refused at once. */
  #listsInARow = 0;
  #failedWatches = 0;
  /** Makes the open stream look at its deadline again. */
  #recheckStream: (() => void) | undefined;

  constructor(options: WatchOptions) {
    this.#options = options;
    this.#schedule = new ListSchedule(options.clock);
  }

  /** Follows the pods until `signal` aborts, whatever the API server does. Times in the pods are strings. */
  async run(): Promise<void> {
    const { clock, signal } = this.#options;
    while (!signal.aborted) {
      const waitMs = this.#schedule.dueInMs <= 0 ? await this.#tryList() : await this.#tryWatch();
      if (waitMs > 0) await sleep(clock, waitMs, signal);
    }
  }

  /** Brings every pod again, changed or not. */
  listAgain(): void {
    this.#schedule.listNow();
    this.#recheckStream?.();
  }

  /** Returns how long to wait before the next request. */
  async #tryList(): Promise<number> {
    this.#listsInARow++;
    try {
      await this.#list();
      this.#needsRevisionCheck = false;
      this.#schedule.listed();
      return 0;
    } catch (error) {
      this.#report(error);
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
    } catch (error) {
      this.#report(error);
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
    const { clock, listener, path } = this.#options;
    const uids = new Set<string>();
    const reader = new JsonListReader({
      maxBytes: MAX_POD_MIB * 2 ** 20,
      onValue: (value) => {
        const pod = value as V1Pod;
        uids.add(pod.metadata?.uid ?? '');
        listener.onPod(pod, true);
      },
      onTooLarge: () => this.#reportTooLarge(),
    });
    let lastDataAt = clock.now();
    const receive = (chunk: Buffer): void => {
      lastDataAt = clock.now();
      reader.write(chunk);
    };
    const outcome = await this.#stream(path, receive, () => lastDataAt + LIST_STALL_MS - clock.now());
    if (outcome === 'left') throw new Error(`the API server sent nothing for ${LIST_STALL_MS / 1000} s`);

    const resourceVersion = (reader.end() as Partial<V1PodList> | null)?.metadata?.resourceVersion;
    // Some other JSON, taken for an empty list, would end the probing of every pod.
    if (!resourceVersion) throw new Error('the answer is not a list of pods');
    this.#resourceVersion = resourceVersion;
    listener.onContact();
    listener.onListed(uids);
  }

  /** Follows the pods until the server ends the watch or a list is due. */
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
      maxBytes: MAX_POD_MIB * 2 ** 20,
      onValue: (event) => this.#handle(event as WatchEvent),
      onTooLarge: () => {
        this.#reportTooLarge();
        this.#schedule.listEventually();
      },
    });
    const beganAt = clock.now();
    const check = clock.after(REVISION_CHECK_DELAY_MS, () => void this.#checkRevisionIfNeeded());
    const receive = (chunk: Buffer): void => reader.write(chunk);
    const path = `${this.#options.path}&${query.toString()}`;
    try {
      const outcome = await this.#stream(path, receive, () => this.#schedule.dueInMs);
      const endedEarly = clock.now() - beganAt < (timeoutSeconds - 1) * 1000;
      if (outcome === 'ended' && endedEarly) this.#noteBreak();
    } finally {
      check.cancel();
    }
  }

  #handle({ type, object }: WatchEvent): void {
    const { listener } = this.#options;
    if (type === 'ERROR') throw new ApiError(object.code ?? 500, object);
    this.#schedule.restartSilence();
    listener.onContact();
    if (type === 'DELETED') listener.onDelete(object);
    else if (type !== 'BOOKMARK') listener.onPod(object, false);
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
    if (servers !== 0n && servers < ours) this.listAgain();
  }

  /** Streams until the server ends the response, or until we leave it because `msLeft` has run out. */
  async #stream(path: string, receive: (chunk: Buffer) => void, msLeft: () => number): Promise<'ended' | 'left'> {
    const { client, clock, signal } = this.#options;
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
      await client.stream(path, receive, controller.signal);
    } catch (error) {
      if (!controller.signal.aborted) throw error;
    } finally {
      timer.cancel();
      this.#recheckStream = undefined;
      signal.removeEventListener('abort', leave);
    }
    return controller.signal.aborted ? 'left' : 'ended';
  }

  #report(error: unknown): void {
    // History expires in the ordinary course of things.
    const isExpiry = error instanceof ApiError && error.status === 410;
    if (!isExpiry && !this.#options.signal.aborted) this.#options.listener.onError(error);
  }

  #reportTooLarge(): void {
    this.#report(new Error(`a pod of over ${MAX_POD_MIB} MiB as JSON was passed over`));
  }
}

/** The server no longer has, or never had, the version that we are at; or an event was lost to a parse error. */
function hasLostItsPlace(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof SyntaxError;
  return error.status === 410 || error.hasCause(({ reason }) => reason === 'ResourceVersionTooLarge');
}
