import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface AuditedRequest {
  /** `list`, `watch`, `patch`, `create` and so on. */
  verb: string;
  /** Such as `pods`, `pods/status` or `events`. */
  resource: string;
  namespace?: string;
  name?: string;
  uri: string;
  /** When the API server received it, as from Date.now(). */
  time: number;
  code?: number;
  body?: unknown;
}

interface AuditEvent {
  auditID: string;
  verb: string;
  requestURI: string;
  requestReceivedTimestamp: string;
  user: { username: string };
  userAgent?: string;
  objectRef?: { resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code?: number };
  requestObject?: unknown;
}

/** nsprobe's requests under a service account, from the audit log. Tests that borrow its token are left out. */
export function auditedRequests(state: string, username: string): AuditedRequest[] {
  // The last line may be half written, and a watch is logged both when it starts and when it ends.
  const lines = readFileSync(join(state, 'audit.log'), 'utf8').split('\n').slice(0, -1);
  const events = lines
    .map((line) => JSON.parse(line) as AuditEvent)
    .filter(({ user, userAgent }) => user.username === username && userAgent?.startsWith('nsprobe'));
  return [...new Map(events.map((event) => [event.auditID, event])).values()].map((event) => ({
    verb: event.verb,
    resource: [event.objectRef?.resource, event.objectRef?.subresource].filter(Boolean).join('/'),
    namespace: event.objectRef?.namespace,
    name: event.objectRef?.name,
    uri: event.requestURI,
    time: Date.parse(event.requestReceivedTimestamp),
    code: event.responseStatus?.code,
    body: event.requestObject,
  }));
}
