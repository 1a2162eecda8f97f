import type { Clock } from '../util/clock.js';
import { paced } from '../util/paced.js';
import type { Route } from './route.js';

/**
 * Keeps a flood of scrapes to about a tenth of the process's time, even on a starved node, where a page can take half a
 * second. Prometheus waits 10 s by default.
 */
const REST = { factor: 10, mostMs: 5000 };

export interface MetricsPage {
  readonly contentType: string;
  render(): Promise<string>;
}

/** /healthz and /metrics. */
export function commonRoutes(metrics: MetricsPage, clock: Clock): [path: string, route: Route][] {
  const page = paced(clock, async () => Buffer.from(await metrics.render()), REST);
  return [
    // An answer shows that the event loop turns. A restart would not fix anything else, such as an API server.
    ['/healthz', { method: 'GET', answer: () => [200, 'ok\n'] }],
    ['/metrics', { method: 'GET', answer: async () => [200, await page(), metrics.contentType] }],
  ];
}
