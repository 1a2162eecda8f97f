import type { Cluster } from '../cluster/cluster.js';
import { containerStatus } from '../cluster/pods.js';

/** How often the agent's container has ended and how it last did, or undefined if it never has. */
export async function agentDeath({ agent }: Cluster): Promise<string | undefined> {
  const { state, lastState, restartCount } = containerStatus(await agent.pod())!;
  const end = state?.terminated ?? lastState?.terminated;
  if (!end && restartCount === 0) return undefined;
  return `${end?.reason ?? 'ended'} with exit code ${end?.exitCode ?? '?'}, ${restartCount} restarts`;
}
