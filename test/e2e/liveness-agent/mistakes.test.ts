// A mistake in one annotation neither stops a healthy container nor keeps a broken one Ready.
import { beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../../src/spec/limits.js';
import { cluster, containerStatus, describeCluster, useNamespace, waitFor } from '../../support/cluster/index.js';
import { probe, startPod } from '../../support/faults/observe.js';

const startup = (fields: object = {}) => probe({ type: 'startup', container: 'app', failureThreshold: 600, ...fields });
const fillers = Array.from({ length: LIMITS.probesPerPod - 1 }, (_, at) => [`p${at}`, probe({ periodSeconds: 60 })]);

describeCluster('mistakes in annotations', () => {
  const ns = useNamespace('mistakes');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));

  const waitForWarning = (pod: string, about: string) =>
    waitFor(
      `a Warning about ${about}`,
      async () => (await ns.events(pod)).some(({ type, message }) => type === 'Warning' && message!.includes(about)),
      { intervalMs: 400 },
    );

  describe.concurrent('side by side', () => {
    it.for([
      ['has a YAML error', 'yaml', { start: 'type: startup\ncontainer: app\nhttpGet: {port: 8080' }],
      ['says type: startupProbe', 'type', { start: startup({ type: 'startupProbe' }) }],
      ["is the pod's 17th", 'last', { ...(Object.fromEntries(fillers) as object), start: startup() }],
    ] as const)('an app that needs 12 s is not restarted if its startup annotation %s', async ([, name, others]) => {
      const probes = { live: probe({ type: 'liveness', container: 'app', periodSeconds: 1 }), ...others };
      const app = await ns.app(await ns.createPod(name, { probes, gates: [], app: { listenAfterMs: 12_000 } }));
      const isUp = async () => (await app.stats()).listeningSince > 0;
      const restarts = async () => containerStatus(await ns.pod(name))!.restartCount;
      await waitFor('the app to start or restart', async () => (await isUp()) || restarts(), { intervalMs: 400 });
      expect(await restarts()).toBe(0);
      await waitForWarning(name, 'nsprobe.io/start');
    });

    it.for([
      ['whose file is missing', 'no-file', { httpGet: { port: 8080, httpHeaders: [{ name: 'A', valueFile: 'a' }] } }],
      ['that fails, with dryRun', 'dry', { httpGet: { port: 9 }, dryRun: true }],
    ] as const)('readiness goes on when a Ready pod is given a startup probe %s', async ([, name, fields]) => {
      const app = await startPod(ns, name);
      await ns.setProbes(name, { start: startup(fields) });
      await ns.waitForPod(name, 'to be seen', ({ status }) =>
        status!.conditions!.some(({ type }) => type.endsWith('/start')),
      );
      await app.setMode('503');
      await ns.waitForReady(name, false);
    });

    it('readiness goes on when an operator overwrites the annotations', async () => {
      const app = await startPod(ns, 'overwritten');
      await ns.setProbes('overwritten', { ready: null });
      await waitForWarning('overwritten', 'nsprobe.io/ready');
      await app.setMode('503');
      await ns.waitForReady('overwritten', false);
    });
  });
});
