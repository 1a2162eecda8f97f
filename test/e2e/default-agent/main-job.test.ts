import type { V1EndpointSlice, V1Pod } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { EXAMPLE, prepareExample } from '../../support/cluster/example.js';
import {
  appContainer,
  cluster,
  condition,
  containerStatus,
  describeCluster,
  isReady,
  TestApp,
  testAppBinary,
  tool,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { inPrimaryFamily } from '../../support/cluster/node/addresses.js';
import { waitForWrites, writesIn } from '../../support/faults/observe.js';
import { SLOWNESS } from '../../support/wait-for.js';

const READY = 'nsprobe.io/ready';
// The long timeout keeps a busy machine from failing a healthy app.
const TIMING = { periodSeconds: 0.2, timeoutSeconds: 10 };
const onLocalhost = (port: number | string = 8080) => ({ httpGet: { host: 'localhost', port }, ...TIMING });
const probes = { ready: onLocalhost() };

describeCluster('the agent as a DaemonSet', () => {
  const ns = useNamespace('main-job');
  const ip = async (...args: string[]) => cluster.node.run([await tool('ip'), ...args]);
  beforeAll(() => cluster.agent.deploy());

  /** The Events section of `kubectl describe pod`, once it has an Event with that reason. */
  const describedEvents = (pod: string, reason: string) =>
    waitFor(
      `kubectl describe to show ${reason}`,
      async () => {
        const events = (await cluster.kubectl(['describe', 'pod', '-n', ns.name, pod])).split('\nEvents:')[1]!;
        return events.includes(reason) && events;
      },
      { intervalMs: 300 },
    );

  describe.concurrent('side by side', () => {
    it("makes a pod bound to 127.0.0.1 Ready, follows its health, and moves the Service's endpoint", async () => {
      const labels = { app: 'web' };
      await cluster.api.post(`${ns.path}/services`, {
        metadata: { name: 'web' },
        spec: { selector: labels, ports: [{ port: 8080 }] },
      });
      const app = await ns.app(await ns.createPod('web', { probes, labels }));
      const slices = `/apis/discovery.k8s.io/v1/namespaces/${ns.name}/endpointslices`;
      const endpointBecomes = (ready: boolean) =>
        waitFor(`the endpoint to have ready: ${String(ready)}`, async () => {
          const [slice] = await cluster.api.list<V1EndpointSlice>(slices);
          return slice?.endpoints[0]?.conditions?.ready === ready;
        });

      expect(condition(await ns.waitForReady('web'), READY)).toMatchObject({
        status: 'True',
        reason: 'ProbeSucceeded',
      });
      await endpointBecomes(true);

      await app.setMode('503');
      const failed = condition(await ns.waitForReady('web', false), READY);
      expect(failed).toMatchObject({ status: 'False', reason: 'ProbeFailed' });
      expect(failed?.message).toMatch(/127\.0\.0\.1:8080.*503/);
      await endpointBecomes(false);
      expect(await describedEvents('web', 'ProbeFailed')).toContain('503');

      await app.setMode('ok');
      await ns.waitForReady('web');
      await endpointBecomes(true);
    });

    it("reaches the app that kubelet's own probe cannot", async () => {
      const readinessProbe = { httpGet: { port: 8080 }, periodSeconds: 1 };
      await ns.createPod('both', { probes, gates: [], app: { readinessProbe } });
      await ns.waitForReason('both', 'ProbeSucceeded');
      const refused = async () =>
        (await ns.events('both')).some(({ message }) => message?.includes('connection refused'));
      await waitFor("kubelet's probe to be refused", refused);
      expect(isReady(await ns.pod('both'))).toBe(false);
    });

    it('runs the example workload as it is shipped', async () => {
      const { metadata } = await prepareExample(cluster);
      await cluster.kubectl(['apply', '-n', ns.name, '-f', EXAMPLE]);
      const pod = await waitFor('its pod', async () =>
        (await ns.pods()).find((pod) => pod.metadata!.name!.startsWith(metadata!.name!)),
      );
      expect(condition(await ns.waitForReady(pod.metadata!.name!), READY)?.reason).toBe('ProbeSucceeded');
    });

    it('makes Ready a pod that the node has no route to', async () => {
      const byPodIP = { ready: { httpGet: { port: 8080 }, ...TIMING } };
      const listen = [inPrimaryFamily(cluster.node.ipFamilies, ['0.0.0.0:8080', '[::]:8080'])];
      await ns.createPod('no-route', { probes: byPodIP, app: { listen, mode: 'closed' } });
      const podIP = (await ns.waitForRunning('no-route')).status!.podIP!;
      await ip('route', 'add', 'unreachable', podIP);
      try {
        await (await ns.app('no-route')).setMode('ok');
        await expect(cluster.node.connect(podIP, 8080)).rejects.toThrow('EHOSTUNREACH');
        expect(condition(await ns.waitForReady('no-route'), READY)?.reason).toBe('ProbeSucceeded');
      } finally {
        await ip('route', 'del', 'unreachable', podIP);
      }
    });

    it("never connects in the node's namespace, whatever a pod asks for", async () => {
      const { node } = cluster;
      const port = 18080;
      const canary = new TestApp(join(node.state, 'apps/canary'));
      const listener = await node.spawn([
        await testAppBinary(),
        '-c',
        canary.controlSocket,
        '0.0.0.0',
        `${port}`,
        '::',
        `${port}`,
      ]);
      try {
        await canary.stats();
        const hosts = { v4: node.ipv4, v6: node.ipv6, name: node.name };
        const aimed = Object.entries(hosts).map(
          ([name, host]) => [name, { httpGet: { host, port }, ...TIMING }] as const,
        );
        await ns.createPod('aims-at-node', { probes: { ...Object.fromEntries(aimed), own: onLocalhost(port) } });
        const hostProbes = { ready: onLocalhost(port), 'by-ip': { tcpSocket: { port }, ...TIMING } };
        await ns.createPod('host-network', { probes: hostProbes, app: { listen: [] }, spec: { hostNetwork: true } });

        for (const name of Object.keys(hosts)) {
          expect((await ns.waitForReason('aims-at-node', 'InvalidProbe', `nsprobe.io/${name}`)).message).toContain(
            'host',
          );
        }
        await ns.waitForRunning('host-network');
        for (const name of Object.keys(hostProbes)) {
          expect((await ns.waitForReason('host-network', 'Unsupported', `nsprobe.io/${name}`)).message).toContain(
            'hostNetwork',
          );
        }
        // Its localhost is its own, where nothing listens on the canary's port.
        await ns.waitForReason('aims-at-node', 'ProbeFailed', 'nsprobe.io/own');
        expect((await canary.stats()).connections).toBe(0);

        (await node.connect(node.ipv4, port)).destroy();
        await waitFor('the canary to notice a real connection', async () => (await canary.stats()).connections === 1);
      } finally {
        await listener.stop();
      }
    });

    it('explains a wrong annotation and a gate with no annotation, and leaves other pods alone', async () => {
      const bystander = await ns.app(await ns.createPod('bystander', { probes }));
      const before = condition(await ns.waitForReady('bystander'), READY);
      await waitForWrites(() => cluster.agent.metrics());
      const since = Date.now();
      await ns.createPod('typo', { probes: { ready: 'httpGet: {port: 8080}\nperiodSecond: 5' } });
      await ns.createPod('no-annotation', { gates: ['ready'] });

      expect(await describedEvents('typo', 'InvalidProbe')).toMatch(/Warning.*periodSecond\b.*periodSeconds/);
      expect(await describedEvents('no-annotation', 'ProbeNotDefined')).toMatch(/Warning.*annotation/);
      expect((await ns.waitForReason('typo', 'InvalidProbe')).status).toBe('False');
      expect((await ns.waitForReason('no-annotation', 'ProbeNotDefined')).status).toBe('False');

      await bystander.waitForConnections(3);
      expect(condition(await ns.pod('bystander'), READY)).toEqual(before);
      expect(writesIn(ns, { since, pod: 'bystander' })).toEqual([]);
    });

    it('needs every gate of a pod with several probes, and finds ports by name', async () => {
      const containers = [
        appContainer({ name: 'front', listen: ['127.0.0.1:8080'], ports: [{ name: 'http', containerPort: 8080 }] }),
        appContainer({
          name: 'back',
          listen: ['[::1]:9090'],
          ports: [{ name: 'rpc', containerPort: 9090 }],
          mode: 'closed',
        }),
      ];
      const several = {
        front: onLocalhost('http'),
        back: { tcpSocket: { host: 'localhost', port: 'rpc' }, ...TIMING },
      };
      const pod = await ns.createPod('several', { containers, probes: several });
      await ns.waitForReason('several', 'ProbeSucceeded', 'nsprobe.io/front');
      expect((await ns.waitForReason('several', 'ProbeFailed', 'nsprobe.io/back')).message).toContain('9090');
      expect(isReady(await ns.pod('several'))).toBe(false);

      await (await ns.app(pod, 'back')).setMode('ok');
      await ns.waitForReady('several');
    });

    it('applies edits to a live pod without restarting it', async () => {
      await ns.createPod('edited', { probes });
      await ns.waitForReady('edited');

      await ns.setProbes('edited', { ready: onLocalhost(8081), trial: onLocalhost() });
      expect((await ns.waitForReason('edited', 'ProbeFailed')).message).toContain('8081');
      await ns.waitForReason('edited', 'ProbeSucceeded', 'nsprobe.io/trial');
      await ns.waitForReady('edited', false);

      await ns.setProbes('edited', { ...probes, trial: null });
      await ns.waitForPod('edited', 'to lose the ungated condition', (pod) => !condition(pod, 'nsprobe.io/trial'));
      expect(containerStatus(await ns.waitForReady('edited'))?.restartCount).toBe(0);
    });

    it('gives a probed pod one powerless helper, which goes with the pod', async () => {
      await ns.createPod('helped', { probes: { ...probes, second: onLocalhost() } });
      await ns.createPod('plain');
      await Promise.all([ns.waitForReady('helped'), ns.waitForReady('plain')]);
      const helpersOf = async (pod: string) => {
        const { netns } = await ns.mainProcess(pod);
        return cluster.agent.helpers().filter((helper) => helper.netns === netns);
      };

      expect(await helpersOf('plain')).toEqual([]);
      const helpers = await helpersOf('helped');
      expect(helpers).toHaveLength(1);
      const { pid } = helpers[0]!;
      const status = readFileSync(`${cluster.node.proc}/${pid}/status`, 'utf8');
      for (const set of ['CapInh', 'CapPrm', 'CapEff', 'CapAmb'])
        expect(status).toContain(`${set}:\t0000000000000000\n`);
      expect(status).toContain('NoNewPrivs:\t1\n');
      // The container's default profile is one filter; the helper's allow-list is another.
      const filters = (text: string) => Number(/Seccomp_filters:\t(\d+)/.exec(text)![1]);
      const launchers = readFileSync(`${cluster.node.proc}/${await cluster.agent.pid('launcher')}/status`, 'utf8');
      expect(filters(status)).toBe(filters(launchers) + 1);

      await ns.deletePod('helped');
      await waitFor('the helper to exit', () => !cluster.agent.helpers().some((helper) => helper.pid === pid));
    });
  });

  it('serves health, readiness and metrics, and logs JSON', async () => {
    await ns.createPod('measured', { probes });
    await ns.waitForReady('measured');
    const url = await cluster.agent.url();
    for (const path of ['/healthz', '/readyz']) expect((await cluster.node.http(url + path)).status).toBe(200);

    const metrics = await cluster.agent.metrics();
    const series = { namespace: ns.name, pod: 'measured' };
    expect(metrics.sum('nsprobe_probe_status', { ...series, reason: 'ProbeSucceeded' })).toBe(1);
    expect(metrics.sum('nsprobe_probe_total', { ...series, result: 'successful' })).toBeGreaterThan(0);

    for (const line of (await cluster.agent.logs()).trim().split('\n')) {
      expect(() => JSON.parse(line) as unknown, line).not.toThrow();
    }
  });

  it("lists and watches its own node's pods only", () => {
    const reads = cluster.agent.requests().filter(({ resource, code }) => resource === 'pods' && code === 200);
    expect(reads.map(({ verb }) => verb)).toContain('watch');
    // After a broken watch, the agent learns the server's revision by asking for one name.
    const selectors = reads.map(({ uri }) => new URLSearchParams(uri.split('?')[1]).get('fieldSelector') ?? '');
    for (const selector of selectors.filter((each) => !each.startsWith('metadata.name='))) {
      expect(selector).toContain(`spec.nodeName=${cluster.node.name}`);
    }
  });
});

describeCluster('the agent outside a pod', () => {
  const ns = useNamespace('main-job-outside');
  const command = () => [process.execPath, 'bin/nsprobe.js', 'agent', '--node-name', cluster.node.name];
  beforeAll(() => cluster.agent.stop());

  it('does the main job with KUBECONFIG, and on SIGTERM exits cleanly and changes nothing', async () => {
    await ns.createPod('web', { probes });
    const agent = await cluster.node.spawn(command());
    let ready: V1Pod;
    try {
      ready = await ns.waitForReady('web');
      const launcher = cluster.node.processes().find(({ parent }) => parent === agent.pid)!;
      expect(cluster.agent.helpers().map(({ parent }) => parent)).toEqual([launcher.pid]);
    } finally {
      await agent.stop('SIGTERM');
    }
    expect(await agent.exited, agent.output()).toBe(0);
    await waitFor('its helper to exit', () => cluster.agent.helpers().length === 0);
    expect(condition(await ns.pod('web'), READY)).toEqual(condition(ready, READY));
  });

  it.each([
    { dropped: ['SYS_ADMIN'], kept: ['SYS_PTRACE'] },
    { dropped: ['SYS_PTRACE'], kept: ['SYS_ADMIN'] },
    { dropped: ['SYS_ADMIN', 'SYS_PTRACE'], kept: [] },
  ])('exits at once without $dropped, and says so', async ({ dropped, kept }) => {
    const without = ['setpriv', `--bounding-set=${dropped.map((name) => `-${name.toLowerCase()}`).join(',')}`];
    const { code, stdout, stderr } = await cluster.node.run(['timeout', `${60 * SLOWNESS}`, ...without, ...command()], {
      allowFailure: true,
    });
    expect(code).toBe(4);
    for (const name of dropped) expect(stdout + stderr).toContain(name);
    for (const name of kept) expect(stdout + stderr).not.toContain(name);
  });
});
