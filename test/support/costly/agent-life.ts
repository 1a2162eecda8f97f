import type { Cluster } from '../cluster/cluster.js';
import { webhookPods } from '../deploy/release.js';
import { waitFor } from '../wait-for.js';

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

/** Waits, but fails at once if the agent dies, and says how it did. */
export async function whileAgentLives(
  cluster: Cluster,
  what: string,
  check: () => Promise<boolean>,
  timeoutMs?: number,
) {
  await waitFor(what, async () => (await agentDeath(cluster)) ?? check(), { intervalMs: 400, timeoutMs });
  const death = await agentDeath(cluster);
  if (death) throw new Error(`the agent died (${death}) while waiting for ${what}`);
}

/** How a replica of the webhook has ended. Undefined if none ever has. */
export async function webhookDeath(cluster: Cluster): Promise<string | undefined> {
  const replicas = (await webhookPods(cluster)).filter(({ metadata }) => !metadata!.deletionTimestamp);
  const statuses = replicas.flatMap(({ status }) => status!.containerStatuses!);
  const end = statuses.map(({ state, lastState }) => state?.terminated ?? lastState?.terminated).find(Boolean);
  return end && `${end.reason!} with exit code ${end.exitCode}`;
}
