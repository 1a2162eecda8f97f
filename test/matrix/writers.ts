import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { AGENT_USERNAME } from '../support/cluster/agent.js';

export interface NodeWrite {
  pod: string;
  /** The node that the agent's token names. */
  from: string | undefined;
  code: number | undefined;
}

interface AuditEvent {
  user: { username: string; extra?: Record<string, string[]> };
  objectRef?: { subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code?: number };
}

/** Each write by an agent to a pod's status in a namespace, refused ones too, by the API server's audit log. */
export function writesByNode(state: string, namespace: string): NodeWrite[] {
  // The last line may be half written.
  const lines = readFileSync(join(state, 'audit.log'), 'utf8').split('\n').slice(0, -1);
  return lines
    .map((line) => JSON.parse(line) as AuditEvent)
    .filter(({ user }) => user.username === AGENT_USERNAME)
    .filter(({ objectRef }) => objectRef?.namespace === namespace && objectRef.subresource === 'status')
    .map(({ user, objectRef, responseStatus }) => ({
      pod: objectRef!.name!,
      from: user.extra?.['authentication.kubernetes.io/node-name']?.[0],
      code: responseStatus?.code,
    }));
}
