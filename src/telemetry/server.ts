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
  /** Why it is not ready. */
  readonly problem: string | undefined;
  readonly metrics: MetricsPage;
}

/** Serves /metrics, /healthz and /readyz, for the agent or the controller. */
export function serveTelemetry(
  address: ListenAddress,
  served: Served,
  onError: (error: unknown) => void,
): Promise<Server> {
  const readiness = (): Answer => (served.problem === undefined ? [200, 'ok\n'] : [503, `${served.problem}\n`]);
  const routes = new Map([
    ...commonRoutes(served.metrics, systemClock),
    ['/readyz', { method: 'GET', answer: readiness }],
  ]);
  // See native/supervisor/queues.c.
  const inherited = process.env.NSPROBE_LISTENERS?.split(',').map(Number);
  return serve({ address, inherited, routes, limits: LIMITS, clock: systemClock, onError });
}
