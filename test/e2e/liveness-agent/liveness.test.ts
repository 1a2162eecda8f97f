import { beforeAll, describe, expect, it } from 'vitest';
import {
  appContainer,
  cluster,
  containerStatus,
  describeCluster,
  type PodOptions,
  TEST_IMAGE,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';

const ALIVE = 'nsprobe.io/alive';
const liveness = (fields: object = {}) => ({
  type: 'liveness',
  container: 'app',
  httpGet: { host: 'localhost', port: 8080 },
  periodSeconds: 0.2,
  failureThreshold: 2,
  ...fields,
});

describeCluster('liveness', () => {
  const ns = useNamespace('liveness');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));

  async function create(name: string, fields: object = {}, options: PodOptions = {}, reason = 'ProbeSucceeded') {
    await ns.createPod(name, { probes: { alive: liveness(fields) }, gates: [], ...options });
    await ns.waitForReason(name, reason, ALIVE);
    const { pid } = await ns.mainProcess(name);
    const stops = async () =>
      (await ns.events(name)).filter((event) => event.reason === 'Killing' && event.source?.component === 'nsprobe');
    return {
      app: await ns.app(name),
      stops,
      expectUntouched: async () => {
        expect((await ns.mainProcess(name)).pid).toBe(pid);
        expect(await stops()).toEqual([]);
      },
    };
  }
  const waitForRestart = (name: string) =>
    ns.waitForPod(
      name,
      'to restart',
      (pod) => containerStatus(pod)?.restartCount === 1 && containerStatus(pod)?.state?.running,
    );

  describe.concurrent('of one pod', () => {
    it('restarts a hung localhost-only container once, and not its sibling', async () => {
      const containers = [appContainer(), appContainer({ name: 'sibling', listen: ['127.0.0.1:9090'] })];
      const { app, stops } = await create('hung', { startupSeconds: 60 }, { containers });
      const sibling = await ns.mainProcess('hung', 'sibling');
      await app.setMode('hang');
      await waitForRestart('hung');
      await ns.waitForReason('hung', 'ProbeSucceeded', ALIVE);
      await app.waitForConnections(5);

      const pod = await ns.pod('hung');
      expect([containerStatus(pod)!.restartCount, containerStatus(pod, 'sibling')!.restartCount]).toEqual([1, 0]);
      expect((await ns.mainProcess('hung', 'sibling')).pid).toBe(sibling.pid);
      expect(await waitFor('the Event', async () => (await stops()).length)).toBe(1);
      expect((await cluster.agent.metrics()).sum('nsprobe_container_stops_total')).toBeGreaterThan(0);
    });

    it("kills a container that ignores SIGTERM after the probe's grace period, not the pod's", async () => {
      const deaf = { name: 'app', image: TEST_IMAGE, command: ['sleep', '600'] };
      await ns.createPod('deaf', {
        probes: { alive: liveness({ terminationGracePeriodSeconds: 1 }) },
        containers: [deaf],
        spec: { terminationGracePeriodSeconds: 600 },
      });
      const pod = await ns.waitForPod('deaf', 'to be killed', (pod) => containerStatus(pod)?.lastState?.terminated);
      expect(containerStatus(pod)!.lastState!.terminated!.exitCode).toBe(137);
      await ns.deletePod('deaf', 1);
    });

    it('waits out a slow start, and then acts', async () => {
      const slow = await create('slow', { startupSeconds: 600 }, { app: { mode: '503' } }, 'Starting');
      await slow.app.waitForConnections(10);
      await slow.expectUntouched();
      await slow.app.setMode('ok');
      await ns.waitForReason('slow', 'ProbeSucceeded', ALIVE);
      await slow.app.setMode('503');
      await waitForRestart('slow');
    });

    it('stops a container that has not passed by startupSeconds', async () => {
      await ns.createPod('never', { probes: { alive: liveness({ startupSeconds: 3 }) }, app: { mode: '503' } });
      const pod = await ns.waitForPod('never', 'to be stopped', (pod) => containerStatus(pod)?.lastState?.terminated);
      const { startedAt, finishedAt } = containerStatus(pod)!.lastState!.terminated!;
      expect(Date.parse(String(finishedAt)) - Date.parse(String(startedAt))).toBeGreaterThanOrEqual(3000);
      await ns.deletePod('never');
    });

    it('stops nothing under an invalid edit, although the last valid probe runs and fails', async () => {
      const typo = await create('typo');
      await ns.setProbes('typo', { alive: liveness({ perodSeconds: 1 }) });
      await waitFor('the Warning', async () =>
        (await ns.events('typo')).some(({ reason }) => reason === 'InvalidProbe'),
      );
      await typo.app.setMode('503');
      await ns.waitForReason('typo', 'ProbeFailed', ALIVE);
      await typo.app.waitForConnections(10);
      await typo.expectUntouched();
    });

    it('leaves a terminating pod its grace period', async () => {
      const lifecycle = { preStop: { exec: { command: ['sleep', '600'] } } };
      const probes = { alive: liveness(), ready: { httpGet: { host: 'localhost', port: 8080 }, periodSeconds: 0.2 } };
      const options = { probes, app: { lifecycle }, spec: { terminationGracePeriodSeconds: 600 } };
      const ending = await create('ending', {}, options);
      await cluster.api.delete(ns.podPath('ending'));
      const attempts = async () =>
        (await cluster.agent.metrics()).sum('nsprobe_probe_total', { pod: 'ending', probe: 'alive' });
      await waitFor('liveness attempts to end', async () => {
        const before = await attempts();
        await ending.app.waitForConnections(6);
        return (await attempts()) === before;
      });
      await ending.app.setMode('503');
      await ns.waitForReason('ending', 'ProbeFailed');
      await ending.app.waitForConnections(10);
      await ending.expectUntouched();
      await ending.app.setMode('exit');
    });

    it('is Unsupported where kubelet would not restart the container', async () => {
      const once = await create('once', {}, { app: { mode: '503' }, spec: { restartPolicy: 'Never' } }, 'Unsupported');
      await once.expectUntouched();
    });
  });

  it("never stops a healthy container for the agent's own trouble", async () => {
    // One failure would do it.
    const { app, expectUntouched } = await create('healthy', {
      failureThreshold: 1,
      periodSeconds: 0.1,
      timeoutSeconds: 2,
    });
    const { node, agent } = cluster;
    const url = await agent.url();
    const errors = async (cause: string) => (await agent.metrics(url)).errors(cause);
    const { netns } = await ns.mainProcess('healthy');
    const helper = () => waitFor('its helper', () => agent.helpers().find((each) => each.netns === netns));

    for (const [signal, cause] of [
      ['SIGKILL', 'helper_exited'],
      ['SIGSTOP', 'helper_unresponsive'],
    ] as const) {
      const before = await errors(cause);
      await node.kill((await helper()).pid, signal);
      await waitFor(`an error for ${cause}`, async () => (await errors(cause)) > before);
      await app.waitForConnections(3);
    }

    // The agent is frozen with an attempt in flight, and the app answers it within its timeout.
    const [{ pid: appPid }, agentPid, stalls] = await Promise.all([
      ns.mainProcess('healthy'),
      agent.pid(),
      errors('event_loop_stall'),
    ]);
    const queued = async () =>
      (await node.run(['cat', `/proc/${appPid}/net/tcp`])).stdout.match(/:1F90 \S+ 01 0+:0*[1-9A-F]/);
    await node.kill(appPid, 'SIGSTOP');
    await waitFor('a request to wait for the app', queued, { intervalMs: 5 });
    await node.kill(agentPid, 'SIGSTOP');
    await node.kill(appPid, 'SIGCONT');
    const thawAt = Date.now() + 3000;
    await waitFor('the timeout to be long past', () => Date.now() > thawAt);
    await node.kill(agentPid, 'SIGCONT');
    await waitFor('the stall to be counted', async () => (await errors('event_loop_stall')) > stalls);
    await app.waitForConnections(3);

    await node.kill(agentPid, 'SIGKILL');
    await waitFor('a new agent', async () => (await agent.pid()) !== agentPid);
    await agent.waitForReady();
    await app.waitForConnections(5);
    await expectUntouched();
  });
});
