import { commonRoutes, type MetricsPage } from '../server/common-routes.js';
import type { ServerLimits } from '../server/limits.js';
import type { Answer } from '../server/route.js';
import { type ListenAddress, serve, type Server } from '../server/server.js';
import { systemClock } from '../util/clock.js';

const LIMITS: ServerLimits = {
  requestMs: 5000,
  idleMs: 10_000,
  connections: { perSource: 32, total: 64 },
  // The probes need the rest.
  cpuMs: { perSource: 25, total: 50 },
};

export interface Served {
  readonly ready: boolean;
  readonly metrics: MetricsPage;
}

/** Serves the agent's /metrics, /healthz and /readyz. */
export function serveAgent(address: ListenAddress, agent: Served, onError: (error: unknown) => void): Promise<Server> {
  const readiness = (): Answer =>
    agent.ready ? [200, 'ok\n'] : [503, "the node's pods are not listed yet, or the launcher has not answered\n"];
  const routes = new Map([
    ...commonRoutes(agent.metrics, systemClock),
    ['/readyz', { method: 'GET', answer: readiness }],
  ]);
  // See native/supervisor/queues.c.
  const inherited = process.env.NSPROBE_LISTENERS?.split(',').map(Number);
  return serve({ address, inherited, routes, limits: LIMITS, clock: systemClock, onError });
}
