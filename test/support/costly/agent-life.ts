import type { Cluster } from '../cluster/cluster.js';

/** How often one of the agent's containers has ended and how it last did, or undefined if none ever has. */
export async function agentDeath({ agent }: Cluster): Promise<string | undefined> {
  for (const { name, state, lastState, restartCount } of (await agent.pod()).status!.containerStatuses!) {
    const end = state?.terminated ?? lastState?.terminated;
    if (!end && restartCount === 0) continue;
    return `${name}: ${end?.reason ?? 'ended'} with exit code ${end?.exitCode ?? '?'}, ${restartCount} restarts`;
  }
  return undefined;
}
