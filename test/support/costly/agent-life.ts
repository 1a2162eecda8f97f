import type { Cluster } from '../cluster/cluster.js';

/** How one of the agent's containers, or Node.js under its supervisor, has ended. Undefined if none ever has. */
export async function agentDeath({ agent }: Cluster): Promise<string | undefined> {
  for (const { name, state, lastState, restartCount } of (await agent.pod()).status!.containerStatuses!) {
    const end = state?.terminated ?? lastState?.terminated;
    if (!end && restartCount === 0) continue;
    return `${name}: ${end?.reason ?? 'ended'} with exit code ${end?.exitCode ?? '?'}, ${restartCount} restarts`;
  }
  const restarts = await agent.restarts();
  return Object.keys(restarts).length > 0 ? `replaced by its supervisor: ${JSON.stringify(restarts)}` : undefined;
}
