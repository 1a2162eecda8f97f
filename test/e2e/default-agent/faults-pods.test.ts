import { beforeAll, describe, expect, it } from 'vitest';
import { LIMITS } from '../../../src/spec/limits.js';
import {
  appContainer,
  cluster,
  condition,
  containerStatus,
  describeCluster,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import {
  probe,
  READY,
  reasonsOf,
  restartContainer,
  startPod,
  waitForNoHelperIn,
  writesIn,
} from '../../support/faults/observe.js';
import * as observe from '../../support/faults/observe.js';

const MIB = 2 ** 20;
/** No run of failures reaches this, so only the container's end can clear the True. */
const NEVER_FAILS = { failureThreshold: LIMITS.threshold };

describeCluster('pods in trouble', () => {
  const ns = useNamespace('faults-pods');
  const reasons = (pod: string) => reasonsOf(writesIn(ns, { pod }));
  const waitForNoSeries = (pod: string) =>
    waitFor(`the series of ${pod} to go`, async () => !(await cluster.agent.metrics()).text.includes(`pod="${pod}"`), {
      intervalMs: 250,
    });
  beforeAll(() => cluster.agent.deploy());

  describe.concurrent('side by side', () => {
    it('a healthy start costs one write and no Event, and a steady pod nothing', async () => {
      const app = await startPod(ns, 'steady');
      await app.waitForConnections(25);
      expect(writesIn(ns, { pod: 'steady' })).toMatchObject([{ code: 200, conditions: [{ status: 'True' }] }]);
      expect((await ns.events('steady')).filter(({ source }) => source?.component === 'nsprobe')).toEqual([]);
    });

    it('a large pod that flaps gets its burst of writes, and then one in some eight seconds', async () => {
      const metadata = { annotations: { 'example.com/large': 'x'.repeat(250_000) } };
      const app = await startPod(ns, 'large', { metadata });
      for (let flap = 0; flap < 5; flap++) {
        await app.setMode('503');
        await ns.waitForReason('large', 'ProbeFailed');
        await app.setMode('ok');
        await ns.waitForReason('large', 'ProbeSucceeded');
      }
      const writes = await observe.loggedWrites(ns, 'large', 11);
      expect(writes[10]!.time - writes[0]!.time).toBeGreaterThan(7000);
    });

    it('a typo in a live edit keeps the True, and the last valid probe', async () => {
      const app = await startPod(ns, 'typo');
      await ns.setProbes('typo', { ready: probe({ httpGet: { host: 'localhost', prot: 9 } }) });
      const warning = await waitFor('a Warning', async () =>
        (await ns.events('typo')).find(({ reason }) => reason === 'InvalidProbe'),
      );
      expect(warning.type).toBe('Warning');
      await app.waitForConnections(5);
      expect((await cluster.agent.metrics()).sum('nsprobe_invalid_probes', { namespace: ns.name })).toBe(1);
      expect(reasons('typo')).toEqual(['ProbeSucceeded']);

      await app.setMode('503');
      await ns.waitForReason('typo', 'ProbeFailed');
    });

    it('removing an ungated annotation removes its condition and its helper', async () => {
      await startPod(ns, 'tried', { gates: [] });
      await ns.waitForReason('tried', 'ProbeSucceeded');
      const { netns } = await ns.mainProcess('tried');
      expect(observe.helpersIn(netns)).toHaveLength(1);
      await ns.setProbes('tried', { ready: null });
      await ns.waitForPod('tried', 'to lose its condition', (pod) => !condition(pod, READY));
      await waitForNoHelperIn(netns);
      expect(await observe.loggedWrites(ns, 'tried', 2)).toHaveLength(2);
    });

    it('a restarted container loses the True until it passes', async () => {
      const app = await startPod(ns, 'restarted', { probes: { ready: probe(NEVER_FAILS) } });
      app.setStartMode('503');
      await restartContainer(ns, 'restarted');
      await app.waitForConnections(3);
      expect(condition(await ns.pod('restarted'), READY)?.status).toBe('False');
      expect(reasons('restarted').slice(0, 2)).toEqual(['ProbeSucceeded', 'ContainerNotRunning']);
      await ns.waitForReady('restarted', false);

      await app.setMode('ok');
      await ns.waitForReady('restarted');
    });

    it('a replaced sandbox is probed at its new IP, and inherits nothing', async () => {
      const probes = { ready: probe({ httpGet: { port: 8080 }, ...NEVER_FAILS }) };
      const app = await startPod(ns, 'moved', { probes, app: { listen: ['0.0.0.0:8080'] } });
      const [before, main] = await Promise.all([ns.pod('moved'), ns.mainProcess('moved')]);
      const sandbox = cluster.node
        .processes()
        .find(({ pid, netns, name }) => netns === main.netns && pid !== main.pid && name === main.name)!;
      const [oldHelper] = observe.helpersIn(main.netns);
      app.setStartMode('503');
      await cluster.node.kill(sandbox.pid, 'SIGKILL');
      const { status } = await ns.waitForPod('moved', 'to run at a new IP', (pod) => {
        const { restartCount, state } = containerStatus(pod)!;
        return restartCount > 0 && state?.running && pod.status!.podIP && pod.status!.podIP !== before.status!.podIP;
      });
      await app.waitForConnections(3);
      expect(condition(await ns.pod('moved'), READY)?.status).toBe('False');
      expect(cluster.agent.helpers().map(({ pid }) => pid)).not.toContain(oldHelper!.pid);

      await app.setMode('ok');
      expect((await ns.waitForReason('moved', 'ProbeSucceeded')).message).toContain(`${status!.podIP!}:8080`);
    });

    it('a pod recreated under the same name is probed, and inherits nothing', async () => {
      const old = await startPod(ns, 'twin');
      await old.waitForConnections(1);
      await ns.deletePod('twin', 0);
      const since = Date.now();
      const app = await startPod(ns, 'twin', { app: { mode: '503' } });
      await app.waitForConnections(3);
      expect(reasonsOf(writesIn(ns, { since, pod: 'twin' }).filter(({ code }) => code === 200))).toEqual([
        'ProbeFailed',
      ]);
      await app.setMode('ok');
      await ns.waitForReady('twin');
    });

    it("someone else's change to the condition is undone, with one write each time", async () => {
      const app = await startPod(ns, 'tampered');
      const undone = async (change: object) => {
        const ours = condition(await ns.pod('tampered'), READY);
        const since = Date.now();
        const patch = { status: { conditions: [{ type: READY, ...change }] } };
        const changed = await cluster.api.patch<never>(`${ns.podPath('tampered')}/status`, patch);
        expect(condition(changed, READY)).not.toEqual(ours);
        const restored = await ns.waitForPod(
          'tampered',
          'to be restored',
          (pod) => condition(pod, READY)?.status === ours!.status,
        );
        expect(condition(restored, READY)).toEqual(ours);
        await app.waitForConnections(3);
        expect(writesIn(ns, { since, pod: 'tampered' })).toHaveLength(1);
      };
      await undone({ status: 'False', reason: 'Meddling' });
      await undone({ $patch: 'delete' });
      await app.setMode('503');
      await ns.waitForReason('tampered', 'ProbeFailed');
      await undone({ status: 'True' });
    });

    it('a terminating pod is probed while it runs, and holds nothing while a finalizer holds it', async () => {
      const app = await startPod(ns, 'held', {
        app: { lifecycle: { preStop: { exec: { command: ['sleep', '200'] } } } },
        metadata: { finalizers: ['example.com/hold'] },
        spec: { terminationGracePeriodSeconds: 200 },
      });
      const { pid, netns } = await ns.mainProcess('held');
      await cluster.api.delete(ns.podPath('held'));
      await app.waitForConnections(5);
      await app.setMode('503');
      await ns.waitForReason('held', 'ProbeFailed');
      await app.setMode('ok');
      await ns.waitForReason('held', 'ProbeSucceeded');
      expect(observe.helpersIn(netns)).toHaveLength(1);

      await cluster.node.kill(pid, 'SIGKILL');
      await ns.waitForReason('held', 'ContainerNotRunning');
      await Promise.all([waitForNoHelperIn(netns), waitForNoSeries('held')]);
      expect((await ns.pod('held')).metadata!.deletionTimestamp).toBeDefined();
    });

    it('a finished pod is False and holds nothing', async () => {
      await startPod(ns, 'finished', { probes: { ready: probe(NEVER_FAILS) }, spec: { restartPolicy: 'Never' } });
      const { pid, netns } = await ns.mainProcess('finished');
      expect(observe.helpersIn(netns)).toHaveLength(1);
      await cluster.node.kill(pid, 'SIGTERM');
      await ns.waitForPod('finished', 'to finish', ({ status }) => status!.phase === 'Succeeded');
      await ns.waitForReason('finished', 'ContainerNotRunning');
      await Promise.all([waitForNoHelperIn(netns), waitForNoSeries('finished')]);
      expect(reasons('finished')).toEqual(['ProbeSucceeded', 'ContainerNotRunning']);
    });
  });

  // test/unit/agent/neighbours.test.ts shows, on a fake clock, that the neighbour's attempts are on time too.
  it('a pod at every limit, whose servers hang, drip and stream, fails alone and holds little', async () => {
    const modes = ['hang', 'drip', 'stream'] as const;
    const containers = modes.map((mode, index) =>
      appContainer({ name: mode, mode, listen: [`127.0.0.1:${8080 + index}`] }),
    );
    const names = Array.from({ length: LIMITS.probesPerPod }, (_, index) => `p${index}`);
    const annotation = (index: number) => {
      const httpGet = { host: 'localhost', port: 8080 + (index % modes.length) };
      const periodSeconds = LIMITS.probesPerPod / LIMITS.attemptsPerSecond;
      const text = JSON.stringify(
        probe({ httpGet, periodSeconds, timeoutSeconds: 1, expect: { contains: 'never sent' } }),
      );
      // The API server allows a pod 256 KiB of annotations, keys included.
      return `${text}\n#`.padEnd(LIMITS.annotationBytes - 32, '.');
    };
    const neighbour = await startPod(ns, 'neighbour');
    const before = await cluster.agent.metrics();
    const probes = Object.fromEntries(names.map((name, index) => [name, annotation(index)]));
    const pod = await ns.createPod('hostile', { containers, probes });
    await ns.waitForPod('hostile', 'to fail every probe', (pod) =>
      names.every((name) => condition(pod, `nsprobe.io/${name}`)?.reason === 'ProbeFailed'),
    );

    const servers = await Promise.all(modes.map((mode) => ns.app(pod, mode)));
    await Promise.all([neighbour.waitForConnections(25), observe.probingGoesOn(servers, 20)]);
    expect(reasons('neighbour')).toEqual(['ProbeSucceeded']);

    const after = await cluster.agent.metrics();
    const growth = (name: string) => after.sum(name) - before.sum(name);
    expect(growth('process_start_time_seconds'), 'the agent was not restarted').toBe(0);
    expect(growth('process_resident_memory_bytes')).toBeLessThan(64 * MIB);
    expect(growth('process_open_fds')).toBeLessThanOrEqual(2 * LIMITS.probesPerPod);
  });
});
