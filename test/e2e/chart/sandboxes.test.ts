// Restarts and the parity cases are in test/slow/sandboxes.test.ts.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { beforeAll, describe, expect, it } from 'vitest';
import { AGENT_IMAGE } from '../../support/cluster/images/agent-image.js';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  TEST_IMAGE,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { IN_GVISOR } from '../../support/cluster/node/gvisor.js';
import {
  containerIdOf,
  createSandboxed,
  HEALTH,
  inSandbox,
  installWithSandboxes,
  RELAY,
  webServer,
} from '../../support/cluster/sandboxes.js';
import { agentDeath } from '../../support/costly/agent-life.js';
import { readRepoFile } from '../../support/deploy/chart.js';
import { nsprobe } from '../../support/deploy/nsprobe.js';
import { uninstallChart } from '../../support/deploy/release.js';
import { intrude } from '../../support/faults/intrude.js';
import { startPod, writesIn } from '../../support/faults/observe.js';
import { cutOffPods } from '../../support/faults/unreachable.js';

const LIVE = { ...HEALTH, type: 'liveness', container: 'app', failureThreshold: 8 };
const byHand = (fields: Partial<V1Container> = {}) => ({
  name: RELAY,
  image: AGENT_IMAGE,
  command: ['/usr/local/bin/nsprobe-relay', 'idle'],
  restartPolicy: 'Always',
  ...fields,
});

describeCluster('a pod in gVisor', () => {
  const [ns, kept] = [useNamespace('sandboxes'), useNamespace('kept-out')];
  const inAgent = (...args: string[]) =>
    cluster.kubectl(['exec', '-n', 'nsprobe', 'daemonset/nsprobe', '--', 'nsprobe', ...args]);
  const sidecarsOf = ({ spec }: V1Pod) => spec!.initContainers?.map(({ name }) => name) ?? [];

  beforeAll(async () => {
    await installWithSandboxes(cluster, { namespaces: ['!kept-out'] });
    return () => uninstallChart(cluster);
  });

  it('on 127.0.0.1 and with no route from the node, becomes Ready, goes unready, and is restarted', async ({
    onTestFinished,
  }) => {
    const startup = { ...HEALTH, type: 'startup', container: 'app', failureThreshold: 120 };
    await createSandboxed(ns, 'web', { probes: { ready: HEALTH, live: LIVE, startup }, gates: ['ready', 'startup'] });
    const own = await cluster.api.list<V1Pod>('/api/v1/namespaces/nsprobe/pods');
    onTestFinished(await cutOffPods(own.flatMap(({ status }) => status!.podIP ?? [])));
    const { status } = await ns.waitForReady('web');
    await expect(cluster.node.connect(status!.podIP!, 8080)).rejects.toThrow('EHOSTUNREACH');
    expect(await inSandbox(cluster, ns, 'web', 'dmesg')).toContain('gVisor');

    await inSandbox(cluster, ns, 'web', 'rm /tmp/healthz');
    expect((await ns.waitForReason('web', 'ProbeFailed')).message).toBe('httpGet 127.0.0.1:8080: HTTP status 404');
    await ns.waitForPod('web', 'to restart', (pod) => containerStatus(pod)!.restartCount === 1);
    const pod = await ns.waitForReady('web');
    expect([containerStatus(pod, RELAY)!.restartCount, await ns.logs('web', RELAY)]).toEqual([0, '']);
    expect((await nsprobe('why', 'web', '-n', ns.name)).stdout).toContain('nsprobe stopped it for the liveness probe');
  });

  describe.concurrent('also', () => {
    it('takes a Secret, and is told what listens', async () => {
      await cluster.api.post(`${ns.path}/secrets`, {
        metadata: { name: 'login' },
        stringData: { password: 'right\n', conf: '/:admin:right\n' },
      });
      const volumeMounts = [{ name: 'login', mountPath: '/run/nsprobe/login' }];
      const login = (passwordFile: string) => ({
        ...HEALTH,
        httpGet: { ...HEALTH.httpGet, basicAuth: { username: 'admin', passwordFile } },
      });
      const probes = {
        ready: login('login/password'),
        anonymous: HEALTH,
        missing: login('login/absent'),
        unmounted: login('elsewhere'),
        outside: { httpGet: { port: 8080 }, periodSeconds: 0.5 },
      };
      await createSandboxed(ns, 'secret', {
        probes,
        gates: ['ready'],
        containers: [webServer(undefined, { volumeMounts }, '-c /run/nsprobe/login/conf')],
        spec: { volumes: [{ name: 'login', secret: { secretName: 'login' } }], automountServiceAccountToken: true },
      });
      await ns.waitForReady('secret');
      const says = (name: string, text: string) =>
        ns.waitForPod('secret', `to say ${text}`, (pod) =>
          condition(pod, `nsprobe.io/${name}`)?.message?.includes(text),
        );
      await says('anonymous', 'HTTP status 401');
      await says('missing', '/run/nsprobe/login/absent does not exist');
      await says('unmounted', `is read in ${RELAY}`);
      await says('outside', 'port 8080 listens on 127.0.0.1 only');
    });

    it('is taken over as plan foretells, under the restricted level, and can be applied again', async () => {
      const labelled = await cluster.createNamespace('sandboxes-takeover');
      const readinessProbe = { httpGet: { port: 8080, path: '/healthz' }, periodSeconds: 1, timeoutSeconds: 10 };
      const securityContext = {
        runAsNonRoot: true,
        runAsUser: 1000,
        allowPrivilegeEscalation: false,
        capabilities: { drop: ['ALL'] },
        seccompProfile: { type: 'RuntimeDefault' },
      };
      const resources = { limits: { cpu: '300m', memory: '128Mi' } };
      const volumeMounts = [{ name: 'tmp', mountPath: '/tmp' }];
      const app = webServer(undefined, {
        readinessProbe,
        livenessProbe: readinessProbe,
        securityContext,
        resources,
        volumeMounts,
      });
      const spec = {
        ...IN_GVISOR,
        containers: [app],
        volumes: [{ name: 'tmp', emptyDir: {} }],
        terminationGracePeriodSeconds: 1,
      };
      const apply = (manifest: object) =>
        cluster.kubectl(['apply', '-n', labelled.name, '-f', '-'], JSON.stringify(manifest));
      const labels = { app: 'web' };
      await cluster.kubectl(['label', 'namespace', labelled.name, 'pod-security.kubernetes.io/enforce=restricted']);
      await apply({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'web' },
        spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
      });
      const plan = await nsprobe('plan', '-n', labelled.name, '--label', 'localhost');
      expect([plan.code, plan.stdout]).toEqual([
        0,
        expect.stringMatching(/moves: readiness, liveness\s+.*needs the sidecar nsprobe-relay/),
      ]);

      await cluster.kubectl(['label', 'namespace', labelled.name, 'nsprobe.io/takeover=localhost']);
      const bare = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'bare' }, spec };
      await waitFor(
        'the label to count',
        async () => sidecarsOf(await cluster.api.post(`${labelled.path}/pods?dryRun=All`, bare)).length > 0,
      );
      await apply(bare);
      const { status, spec: stored } = await labelled.waitForReady('bare');
      expect([status!.qosClass, stored!.readinessGates]).toEqual([
        'Guaranteed',
        [{ conditionType: 'nsprobe.io/ready' }],
      ]);
      await apply(bare);
      await labelled.remove();
    });

    it('completes as a Job does', async () => {
      const containers = [{ name: 'app', image: TEST_IMAGE, command: ['sh', '-c', 'nc -l -p 8080 -e true'] }];
      const probes = { ready: { tcpSocket: { host: 'localhost', port: 8080 } } };
      const { metadata, spec } = ns.manifest('', {
        probes,
        containers,
        spec: { ...IN_GVISOR, restartPolicy: 'Never', terminationGracePeriodSeconds: 600 },
      });
      const job = {
        apiVersion: 'batch/v1',
        kind: 'Job',
        metadata: { name: 'job' },
        spec: { template: { metadata, spec } },
      };
      await cluster.kubectl(['create', '-n', ns.name, '-f', '-'], JSON.stringify(job));
      // Its work is to wait for one probe.
      await cluster.kubectl(['wait', '-n', ns.name, 'job/job', '--for=condition=Complete', '--timeout=120s']);
    });

    it('gets no sidecar if it has no probe, or is outside the namespaces', async () => {
      const admitted = (where: typeof ns, probes = {}) =>
        cluster.api
          .post<V1Pod>(`${where.path}/pods?dryRun=All`, where.manifest('dry', { probes, spec: IN_GVISOR }))
          .then(sidecarsOf);
      expect([
        await admitted(ns),
        await admitted(kept, { ready: HEALTH }),
        await admitted(ns, { ready: HEALTH }),
      ]).toEqual([[], [], [RELAY]]);
    });
  });

  it('is reached by probe and doctor, and keeps no Node.js of its own alive', async () => {
    expect(await inAgent('probe', '-n', ns.name, 'secret', '--name', 'ready')).toContain('HTTP status 200');
    expect(await inAgent('doctor')).toMatch(/^pod relay +ok /m);
    const launcher = await cluster.agent.pid('launcher');
    const processes = () => cluster.node.processes();
    const { cgroups } = processes().find(({ pid }) => pid === launcher)!;
    const beside = () =>
      processes()
        .flatMap((each) => (each.cgroups === cgroups ? [each.name] : []))
        .sort()
        .join();
    await waitFor('only the tunnels', () => beside() === 'nsprobe-launch,nsprobe-tunnel,nsprobe-tunnel');
  });

  describe('against a compromised agent', () => {
    const relayOf = async (pod: string, where = ns, name = RELAY) => {
      const running = await where.waitForRunning(pod);
      return [running.metadata!.uid!, containerIdOf(running, name)];
    };

    it('lets it into no other container, pod, image, namespace or network, and takes no command', async () => {
      const withSidecar = (where: typeof ns, name: string, sidecar = byHand(), spec = {}) =>
        where.createPod(name, { app: { mode: 'closed' }, spec: { initContainers: [sidecar], ...spec } });
      await withSidecar(ns, 'other-image', byHand({ image: TEST_IMAGE, command: ['app'] }));
      await withSidecar(ns, 'other-name', byHand({ name: 'other' }));
      await withSidecar(ns, 'on-host', byHand(), { hostNetwork: true });
      await withSidecar(kept, 'kept');
      const [web, secret] = [await relayOf('web'), await relayOf('secret')];
      const orders = {
        allowed: [web],
        EPERM: [await relayOf('web', ns, 'app'), [web[0], secret[1]], await relayOf('other-name', ns, 'other')],
        ENOEXEC: [await relayOf('other-image')],
        EACCES: [await relayOf('on-host'), await relayOf('kept', kept)],
        EPROTO: [
          [...web, 'sh'],
          [web[0], web[1]!.slice(0, 12)],
        ],
      };
      for (const [outcome, each] of Object.entries(orders)) {
        for (const words of each) expect(await intrude('relay', ...words), words.join(' ')).toBe(outcome);
      }
    });

    it("keeps it to the pod's own addresses, and to /run/nsprobe", async () => {
      const secret = await relayOf('secret');
      expect(await intrude('dialInSandbox', secret, '127.0.0.1', 8080)).toBe('allowed');
      expect(await intrude('dialInSandbox', secret, cluster.node.ipv4, 443)).toBe('address: EPERM');
      expect(await intrude('readInSandbox', secret, 'login/password')).toBe('allowed');
      const token = '../../var/run/secrets/kubernetes.io/serviceaccount/token';
      expect(await intrude('readInSandbox', secret, token)).toBe('file: EXDEV');
    });
  });

  it('harms no neighbour with a relay of its own making, and gets no word into a log', async () => {
    const neighbour = await startPod(ns, 'neighbour');
    const script = readRepoFile('test/support/faults/hostile-relay.js');
    await cluster.api.post(`${ns.path}/configmaps`, {
      metadata: { name: 'hostile' },
      data: { 'nsprobe-relay': script },
    });
    const modes = ['garbage', 'flood', 'drip', 'noisy', 'words'];
    const since = Date.now();
    for (const mode of modes) {
      const env = Object.entries({ MODE: mode, PATH: '/hostile:/usr/local/bin' }).map(([name, value]) => ({
        name,
        value,
      }));
      const sidecar = byHand({ env, volumeMounts: [{ name: 'hostile', mountPath: '/hostile' }] });
      const volumes = [{ name: 'hostile', configMap: { name: 'hostile', defaultMode: 0o755 } }];
      await createSandboxed(ns, mode, {
        probes: { ready: { ...HEALTH, timeoutSeconds: 1 } },
        spec: { initContainers: [sidecar], volumes },
      });
    }
    for (const mode of modes) {
      // Its standard error leads nowhere, so that one either blocks or ends.
      const caught = mode === 'noisy' ? /is frozen|helper ended/ : /broke its protocol/;
      const isCaught = async () => (await ns.events(mode)).some(({ message }) => caught.test(message!));
      await waitFor(`${mode} to be caught`, isCaught, { timeoutMs: 120_000, intervalMs: 1000 });
    }

    await neighbour.waitForConnections(5);
    const others = writesIn(ns, { since }).filter(({ pod }) => ['neighbour', 'web', 'secret'].includes(pod));
    expect([others, await agentDeath(cluster)]).toEqual([[], undefined]);
    const alerting = (await cluster.agent.metrics())
      .select('nsprobe_agent_errors_total')
      .filter(({ value }) => value > 0);
    expect(alerting.map(({ labels }) => labels.cause).filter((cause) => cause !== 'event_loop_stall')).toEqual([
      'relay',
    ]);
    const said = [
      await cluster.agent.logs(),
      await cluster.agent.logs('launcher'),
      cluster.node.log('containerd'),
      JSON.stringify(writesIn(ns)),
    ];
    expect(said.join()).not.toContain('words of the tenant');
  });
});
