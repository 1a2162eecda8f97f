import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod, V1PodList, V1Status } from '@kubernetes/client-node';
import { backoffMs } from '../backoff.js';
import type { ApiClient } from './client.js';
import { ApiError } from './exchange.js';

const MAX_BACKOFF_MS = 3000;
const MAX_RETRY_AFTER_MS = 5000;
/** A watch that ends sooner counts as a failure, so that a server that ends each at once is not hammered. */
const HEALTHY_WATCH_MS = 5000;

export interface PodListener {
  /** Every pod of the node: any other has gone. */
  onList(pods: readonly V1Pod[]): void;
  onPod(pod: V1Pod): void;
  onDelete(pod: V1Pod): void;
  onContact(): void;
  onError(error: unknown): void;
}

type WatchEvent =
  { type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK'; object: V1Pod } | { type: 'ERROR'; object: V1Status };

export function podsOfNode(nodeName: string): string {
  return `/api/v1/pods?fieldSelector=${encodeURIComponent(`spec.nodeName=${nodeName}`)}`;
}

/** Follows one node's pods until `signal` aborts, whatever the API server does. Times in the pods are strings. */
export async function watchPods(
  client: ApiClient,
  nodeName: string,
  listener: PodListener,
  signal: AbortSignal,
): Promise<void> {
  const path = podsOfNode(nodeName);
  const position: Position = {};
  const stopped = (): boolean => signal.aborted;
  let failures = 0;
  while (!stopped()) {
    const began = performance.now();
    let retryAfterMs = 0;
    try {
      if (position.resourceVersion === undefined) await list(client, path, position, listener, signal);
      await follow(client, path, position, listener, signal);
    } catch (error) {
      if (stopped()) return;
      if (needsRelist(error)) position.resourceVersion = undefined;
      if (error instanceof ApiError) retryAfterMs = Math.min(error.retryAfterMs, MAX_RETRY_AFTER_MS);
      // History expires in the ordinary course of things.
      if (!(error instanceof ApiError && error.status === 410)) listener.onError(error);
    }
    failures = performance.now() - began < HEALTHY_WATCH_MS ? failures + 1 : 0;
    await sleep(Math.max(backoffMs(failures, MAX_BACKOFF_MS), retryAfterMs));
  }
}

interface Position {
  resourceVersion?: string | undefined;
}

/** The server no longer has, or never had, the version that we are at; or an event was lost to a parse error. */
function needsRelist(error: unknown): boolean {
  if (!(error instanceof ApiError)) return error instanceof SyntaxError;
  return error.status === 410 || error.message.includes('Too large resource version');
}

/** A consistent read: a lagging cache could show a container as it was before a restart. */
async function list(
  client: ApiClient,
  path: string,
  position: Position,
  listener: PodListener,
  signal: AbortSignal,
): Promise<void> {
  const chunks: Buffer[] = [];
  await client.stream(path, (chunk) => chunks.push(chunk), signal);
  const { items, metadata } = JSON.parse(Buffer.concat(chunks).toString()) as V1PodList;
  listener.onContact();
  listener.onList(items);
  position.resourceVersion = metadata?.resourceVersion;
}

function follow(
  client: ApiClient,
  path: string,
  position: Position,
  listener: PodListener,
  signal: AbortSignal,
): Promise<void> {
  const decoder = new StringDecoder();
  let partial = '';
  const onData = (chunk: Buffer): void => {
    const [first = '', ...rest] = decoder.write(chunk).split('\n');
    const lines = [partial + first, ...rest];
    partial = lines.pop() ?? '';
    if (signal.aborted) return;
    for (const line of lines.filter(Boolean)) {
      const { type, object } = JSON.parse(line) as WatchEvent;
      if (type === 'ERROR') throw new ApiError(object.code ?? 500, object.message ?? 'the watch failed');
      listener.onContact();
      if (type === 'DELETED') listener.onDelete(object);
      else if (type !== 'BOOKMARK') listener.onPod(object);
      position.resourceVersion = object.metadata?.resourceVersion;
    }
  };
  const query = new URLSearchParams({
    watch: 'true',
    allowWatchBookmarks: 'true',
    resourceVersion: position.resourceVersion ?? '',
    timeoutSeconds: String(Math.round(300 * (1 + Math.random()))),
  });
  return client.stream(`${path}&${query.toString()}`, onData, signal);
}
