// The words with which a condition says that nothing is checking it. Agents and `status` go by them too.

/** How the message of an `Unverified` that came from a pass begins. */
export const UNCHECKED_PASS = 'it passed once, and nothing is checking it now';

const NOTE = /^nothing is checking it now, as node \S+ has no working agent; last known: /;

export function noAgentOn(node: string): string {
  return `node ${node} has no working agent`;
}

/** A False keeps its reason and its cause while its node has no agent, and gets this in front. */
export function withNote(message: string, node: string): string {
  return `nothing is checking it now, as ${noAgentOn(node)}; last known: ${message}`;
}

export function withoutNote(message: string): string {
  return message.replace(NOTE, '');
}

export function saysUnchecked({ reason, message = '' }: { reason?: string; message?: string }): boolean {
  return reason === 'Unverified' || NOTE.test(message);
}
