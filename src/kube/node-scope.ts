// Constrained impersonation lets the agent list and watch pods as its own node, and do nothing else as that node.
import type { RequestHeaders } from './credentials.js';

const POD_LIST = /^\/api\/v1(\/namespaces\/[^/]+)?\/pods$/;

/** The path and the further headers with which a GET is sent. Only a list or a watch of pods changes. */
export function scopedToNode(nodeName: string, path: string): { path: string; headers: RequestHeaders } {
  const [resource = '', search] = path.split('?');
  if (!POD_LIST.test(resource)) return { path, headers: {} };
  // The API server refuses a node any list that does not select by that node's name.
  const query = new URLSearchParams(search);
  const fields = new Set(query.get('fieldSelector')?.split(',')).add(`spec.nodeName=${nodeName}`);
  query.set('fieldSelector', [...fields].join());
  // With a group beside the user, the server would not take it for the token's own node.
  return { path: `${resource}?${query.toString()}`, headers: { 'Impersonate-User': `system:node:${nodeName}` } };
}
