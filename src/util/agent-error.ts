/** The values of the `cause` label of nsprobe_agent_errors_total. */
export const AGENT_ERROR_CAUSES = [
  'helper_spawn',
  'helper_exited',
  'helper_unresponsive',
  'resources',
  'event_loop_stall',
  'namespace',
  'watch',
  'event',
  'cri',
  'relay',
  'internal',
] as const;
export type AgentErrorCause = (typeof AGENT_ERROR_CAUSES)[number];

/** An error of the agent's own, which says nothing about the pod. */
export class AgentError extends Error {
  constructor(
    override readonly cause: AgentErrorCause,
    message: string,
  ) {
    super(message);
  }
}
