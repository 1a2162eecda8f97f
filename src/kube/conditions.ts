import type { V1Pod } from '@kubernetes/client-node';
import { joinMessage } from '../conditions/last-stop.js';
import type { Condition, PodName, PodRef } from '../conditions/types.js';
import { ApiError } from './api-error.js';
import type { RequestClient, RequestLimits } from './api.js';

/** A field that is left out keeps its value. */
export type ConditionChange =
  (Partial<Condition> & { readonly type: string }) | { readonly type: string; readonly $patch: 'delete' };

/**
 * Resolves with the patched pod, or with undefined if the pod is gone or was recreated under the same name. Given a
 * `resourceVersion`, it rejects with the status 409 if the pod has changed since.
 */
export async function patchConditions(
  client: RequestClient,
  pod: PodRef & { readonly resourceVersion?: string },
  changes: readonly ConditionChange[],
  limits?: RequestLimits,
): Promise<V1Pod | undefined> {
  const metadata = { uid: pod.uid, resourceVersion: pod.resourceVersion };
  const conditions = changes.map(asStored);
  try {
    return await client.request<V1Pod>('PATCH', statusPathOf(pod), { metadata, status: { conditions } }, limits);
  } catch (error) {
    if (error instanceof ApiError && isGone(error, pod.name)) return undefined;
    throw error;
  }
}

/** Resolves with the pod, or rejects if a write to it would be refused, by RBAC or in admission. It stores nothing. */
export function tryWriting(client: RequestClient, pod: PodName, limits?: RequestLimits): Promise<V1Pod> {
  const conditions = [{ type: 'nsprobe.io/dry-run', status: 'False' }];
  return client.request('PATCH', `${statusPathOf(pod)}?dryRun=All`, { status: { conditions } }, limits);
}

function asStored(change: ConditionChange): object {
  if ('$patch' in change) return change;
  const { lastStop, message, ...others } = change;
  return message === undefined ? others : { ...others, message: joinMessage(message, lastStop) };
}

function statusPathOf({ namespace, name }: PodName): string {
  return `/api/v1/namespaces/${namespace}/pods/${name}/status`;
}

/** The status alone does not say: an admission policy's refusal is a 422 too, and a proxy in trouble may answer 404. */
function isGone(error: ApiError, name: string): boolean {
  const { reason, details } = error;
  if (reason === 'NotFound') return error.isNamespaceGone || (details.kind === 'pods' && details.name === name);
  // The patch names the old pod's UID, which reads as an attempt to change the new pod's.
  return reason === 'Invalid' && error.hasCause(({ field }) => field === 'metadata.uid');
}
