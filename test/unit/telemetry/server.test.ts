import { connect } from 'node:net';
import { afterAll, beforeAll, expect, it } from 'vitest';
import type { Server } from '../../../src/server/server.js';
import { Metrics, type ProbeSample } from '../../../src/telemetry/metrics.js';
import { serveTelemetry } from '../../../src/telemetry/server.js';
import { waitFor } from '../../support/wait-for.js';

let probes: ProbeSample[] = [];
const agent = {
  problem: 'it cannot watch pods' as string | undefined,
  metrics: new Metrics({
    probes: () => probes,
    unprobed: () => [],
    restarts: {},
    helpers: () => 0,
    pendingWrites: () => 0,
  }),
};
let server: Server;
let port: number;
const get = (path: string, method = 'GET') => fetch(`http://127.0.0.1:${port}${path}`, { method });
const idleClient = () =>
  connect(port, '127.0.0.1')
    .on('error', () => undefined)
    .resume();

beforeAll(async () => {
  server = await serveTelemetry({ host: '127.0.0.1', port: 0 }, agent, console.error);
  ({ port } = server.address());
});
afterAll(() => server.close());

it('is healthy before it is ready', async () => {
  expect([(await get('/healthz')).status, (await get('/readyz')).status]).toEqual([200, 503]);
  expect(await (await get('/readyz')).text()).toBe('it cannot watch pods\n');
  agent.problem = undefined;
  expect((await get('/readyz?verbose')).status).toBe(200);
});

it('serves nothing but its three routes', async () => {
  for (const path of ['/', '/metrics/', '/debug/pprof', '/healthz/x']) expect((await get(path)).status).toBe(404);
  expect((await get('/metrics', 'POST')).status).toBe(405);
});

it("escapes labels, and drops a pod's and a namespace's series with the pod", async () => {
  const labels = { namespace: 'shop', pod: 'web', probe: 'ready' };
  const condition = { status: 'False', reason: 'a"b\nc' };
  probes = [
    {
      labels,
      condition,
      counts: { successful: 1, failed: 2, error: 0 },
      seconds: 1.5,
      invalid: true,
      shadowOf: undefined,
      disagrees: false,
    },
  ];
  agent.metrics.countStop('shop');
  const page = await agent.metrics.render();
  expect(page).toContain('nsprobe_probe_status{namespace="shop",pod="web",probe="ready",reason="a\\"b\\nc"} 0');
  expect(page).toContain('nsprobe_probe_seconds_total{namespace="shop",pod="web",probe="ready"} 1.5');
  expect(page).toContain('nsprobe_container_stops_total{namespace="shop"} 1');
  probes = [];
  expect(await (await get('/metrics')).text()).not.toContain('shop');
});

it('answers kubelet however many connections others hold open', async () => {
  const idle = Array.from({ length: 200 }, idleClient);
  await waitFor('the oldest to be dropped', () => idle.filter((socket) => !socket.destroyed).length <= 64);
  expect((await get('/healthz')).status).toBe(200);
  for (const socket of idle) socket.destroy();
});
