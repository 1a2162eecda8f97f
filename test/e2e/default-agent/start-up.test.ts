import { beforeAll, describe, expect, it } from 'vitest';
import {
  appContainer,
  cluster,
  condition,
  containerStatus,
  describeCluster,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';

const READY = 'nsprobe.io/ready';
const httpGet = { host: 'localhost', port: 8080 };

describeCluster("a pod's start", () => {
  const ns = useNamespace('start-up');
  beforeAll(() => cluster.agent.deploy());
  const attempts = async (pod: string) => (await cluster.agent.metrics()).sum('nsprobe_probe_total', { pod });

  describe.concurrent('with', () => {
    it('fast start does not wait for the period, counts no extra failure, and then keeps to the period', async () => {
      const probes = {
        ready: { httpGet, periodSeconds: 600, failureThreshold: 2 },
        pace: { tcpSocket: { host: 'localhost', port: 9090 }, periodSeconds: 0.1 },
      };
      const containers = [appContainer({ mode: 'closed' }), appContainer({ name: 'pace', listen: ['127.0.0.1:9090'] })];
      await ns.createPod('fast', { probes, containers });
      const starting = await ns.waitForReason('fast', 'Starting');
      expect(starting.message).toBe(
        'httpGet 127.0.0.1:8080: connection refused; nothing listens on port 8080; open ports: 9090',
      );

      const app = await ns.app('fast');
      await app.setMode('503');
      await app.waitForConnections(3);
      const [, second, third] = await app.arrivals();
      expect(third! - second!).toBeGreaterThan(800);
      expect(condition(await ns.pod('fast'), READY)!.reason).toBe('Starting');

      await app.setMode('ok');
      await ns.waitForReady('fast');
      const { connections } = await app.stats();
      await (await ns.app('fast', 'pace')).waitForConnections(20);
      expect((await app.stats()).connections).toBe(connections);
    });

    it('a wrong address says what the pod listens on', async () => {
      await ns.createPod('loopback', { probes: { ready: { httpGet: { port: 8080 }, periodSeconds: 0.5 } } });
      await ns.waitForRunning('loopback');
      const { message } = await ns.waitForReason('loopback', 'ProbeFailed');
      expect(message).toBe(
        `httpGet ${(await ns.pod('loopback')).status!.podIP!}:8080: connection refused; port 8080 listens on 127.0.0.1 ` +
          'only: if a Service must reach it, bind 0.0.0.0; otherwise set host: localhost',
      );
    });

    it("an initial delay counts it from the container's start", async () => {
      await ns.createPod('delayed', { probes: { ready: { httpGet, initialDelaySeconds: 4.5 } } });
      const pod = await ns.waitForReady('delayed');
      const [first] = await (await ns.app(pod)).arrivals();
      expect(first! - Date.parse(String(containerStatus(pod)!.state!.running!.startedAt))).toBeGreaterThan(4490);
    });

    it("kubelet's startup probe waits for it", async () => {
      const startupProbe = { httpGet: { port: 9090 }, periodSeconds: 1, failureThreshold: 600 };
      const containers = [
        appContainer({ startupProbe }),
        appContainer({ name: 'gate', listen: ['0.0.0.0:9090'], mode: '503' }),
      ];
      await ns.createPod('gated', { probes: { ready: { httpGet, container: 'app', periodSeconds: 0.1 } }, containers });
      await ns.waitForRunning('gated');
      const gate = await ns.app('gated', 'gate');
      await gate.waitForConnections(2);
      expect(await attempts('gated')).toBe(0);
      await gate.setMode('ok');
      await ns.waitForReady('gated');
    });

    it('a native sidecar probes it before the app runs, and follows its restarts only', async () => {
      const ports = [{ name: 'admin', containerPort: 9090 }];
      const proxy = appContainer({ name: 'proxy', listen: ['127.0.0.1:9090'], restartPolicy: 'Always', ports });
      const probes = { ready: { httpGet: { host: 'localhost', port: 'admin' }, periodSeconds: 0.2 } };
      await ns.createPod('sidecar', {
        probes,
        spec: {
          initContainers: [
            proxy,
            appContainer({
              name: 'init',
              command: ['sh', '-c', 'until [ -e /control/sidecar-go ]; do sleep 0.2; done'],
            }),
          ],
        },
      });
      const first = await ns.waitForReason('sidecar', 'ProbeSucceeded');
      expect(containerStatus(await ns.pod('sidecar'))!.state!.running).toBeUndefined();
      await cluster.node.run(['touch', `${cluster.node.state}/apps/sidecar-go`]);
      await ns.waitForReady('sidecar');

      await (await ns.app('sidecar')).setMode('exit');
      await ns.waitForPod('sidecar', 'to restart its app', (pod) => containerStatus(pod)!.restartCount);
      const sidecar = await ns.app('sidecar', 'proxy');
      await sidecar.waitForConnections(3);
      expect(condition(await ns.pod('sidecar'), READY)).toEqual(first);

      await sidecar.setMode('exit');
      await waitFor('the True to be cleared', async () =>
        (await ns.events('sidecar')).some(({ reason }) => reason === 'ContainerNotRunning'),
      );
      await ns.waitForReason('sidecar', 'ProbeSucceeded');
    });

    it('a hung attempt does not keep an edit waiting, or its socket open', async () => {
      await ns.createPod('stuck', { probes: { ready: { httpGet, timeoutSeconds: 600 } }, app: { mode: 'hang' } });
      const app = await ns.app('stuck');
      await waitFor('the attempt', async () => (await app.stats()).open === 1);
      await ns.setProbes('stuck', { ready: { tcpSocket: httpGet } });
      await ns.waitForReady('stuck');
      await waitFor('its socket to close', async () => (await app.stats()).open === 0);
    });

    it('liveness but no CRI socket is Unsupported', async () => {
      await ns.createPod('powerless', { probes: { ready: { httpGet, type: 'liveness', container: 'app' } } });
      expect((await ns.waitForReason('powerless', 'Unsupported')).message).toContain('--cri-socket');
    });
  });
});
