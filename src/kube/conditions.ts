import type { V1Pod } from '@kubernetes/client-node';
import type { Condition, PodRef } from '../conditions/types.js';
import { ApiError } from './api-error.js';
import type { RequestClient, RequestLimits } from './api.js';

export type ConditionChange = Condition | { readonly type: string; readonly $patch: 'delete' };

/** Resolves with the patched pod, or with undefined if the pod is gone or was recreated under the same name. */
export async function patchConditions(
  client: RequestClient,
  { namespace, name, uid }: PodRef,
  conditions: readonly ConditionChange[],
  limits?: RequestLimits,
): Promise<V1Pod | undefined> {
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/status`;
  try {
    return await client.request<V1Pod>('PATCH', path, { metadata: { uid }, status: { conditions } }, limits);
  } catch (error) {
    if (error instanceof ApiError && isGone(error, name)) return undefined;
    throw error;
  }
}

/** The status alone does not say: an admission policy's refusal is a 422 too, and a proxy in trouble may answer 404. */
function isGone(error: ApiError, name: string): boolean {
  const { reason, details } = error;
  if (reason === 'NotFound') return error.isNamespaceGone || (details.kind === 'pods' && details.name === name);
  // The patch names the old pod's UID, which reads as an attempt to change the new pod's.
  return reason === 'Invalid' && error.hasCause(({ field }) => field === 'metadata.uid');
}
