// How long a full node's pods go unprobed in an upgrade.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { step } from '../test/support/progress.js';
import type { Figures } from './figures.js';
import { type Fleet, PROBES } from './fleet.js';
import type { Options } from './options.js';
import { arrivalsIn, TEST_APP } from './servers.js';

const PERIOD_MS = 1000;
/** Enough for each agent to have probed every pod a few times. */
const SETTLE_MS = 5000;

/** The gap is the longest that any pod waited for a probe, beyond its period. */
export async function handover({ agent }: Cluster, fleet: Fleet, options: Options): Promise<Figures> {
  step('Measuring a handover');
  await fleet.annotate({ ready: { ...PROBES.http(), periodSeconds: PERIOD_MS / 1000 } });
  await agent.deploy({ env: options.agentEnv });
  const since = Date.now();
  await sleep(SETTLE_MS);
  await agent.deploy({ env: { ...options.agentEnv, RELEASE: 'next' } });
  await sleep(SETTLE_MS);
  const until = Date.now();
  const arrivals = await arrivalsIn({ since, until }, fleet, TEST_APP);
  await agent.stop();
  const waits = arrivals.flatMap((times) => times.map((time, index) => (times[index + 1] ?? until) - time));
  return { gapSeconds: (Math.max(...waits) - PERIOD_MS) / 1000 };
}
