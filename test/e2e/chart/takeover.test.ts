import type { V1Container, V1EndpointSlice, V1Pod, V1Secret } from '@kubernetes/client-node';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  appContainer,
  cluster,
  containerStatus,
  describeCluster,
  type Namespace,
  tool,
  useNamespace,
  waitFor,
} from '../../support/cluster/index.js';
import { nsprobe } from '../../support/deploy/nsprobe.js';
import { installChart, uninstallChart, waitForWebhook, webhookPods } from '../../support/deploy/release.js';
import { cutOffPods } from '../../support/faults/unreachable.js';

const LABEL = 'nsprobe.io/takeover';
const http = (fields: object) => ({ httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 2, ...fields });
const probesOf = ({ spec }: V1Pod) =>
  Object.keys(spec!.containers[0]!)
    .filter((field) => field.endsWith('Probe'))
    .sort();
const gatesOf = ({ spec }: V1Pod) => spec!.readinessGates?.map(({ conditionType }) => conditionType) ?? [];
const KUBELETS = ['livenessProbe', 'readinessProbe', 'startupProbe'];

/** It takes longer to start than its liveness probe would wait, and its hook leaves a file. */
function ordinaryApp(listen: string): V1Container {
  return appContainer({
    listen: [listen],
    listenAfterMs: 7000,
    startupProbe: http({ failureThreshold: 12 }),
    readinessProbe: http({ failureThreshold: 1 }),
    livenessProbe: http({ failureThreshold: 5 }),
    lifecycle: { preStop: { exec: { command: ['sh', '-c', 'touch /control/$POD_UID.drained'] } } },
  });
}

/** Asks the API server what it would make of a pod, and gives its warnings too. */
async function dryRun(pod: V1Pod, namespace: string) {
  const create = [await tool('kubectl'), 'create', '--dry-run=server', '-o', 'json', '-n', namespace, '-f', '-'];
  const { stdout, stderr } = await cluster.node.run(create, { input: JSON.stringify(pod) });
  return { pod: JSON.parse(stdout) as V1Pod, warnings: stderr };
}

describeCluster('takeover', () => {
  const [unreachable, loopback, other] = [
    useNamespace('takeover'),
    useNamespace('takeover-loopback'),
    useNamespace('takeover-other'),
  ];
  const values = (webhook: object = {}) => ({
    webhook: { enabled: true, ...webhook },
    liveness: { enabled: true, criSocket: cluster.node.criSocket },
  });
  const sample = (labels?: Record<string, string>) =>
    other.manifest('web', { containers: [ordinaryApp('0.0.0.0:8080')], labels });
  const label = (ns: Namespace, mode?: string) =>
    cluster.kubectl(['label', '--overwrite', 'namespace', ns.name, mode ? `${LABEL}=${mode}` : `${LABEL}-`]);

  beforeAll(() => installChart(cluster, values()));
  afterAll(() => uninstallChart(cluster));

  describe('of an ordinary Deployment, on a node that has no route to its pods', () => {
    beforeAll(async () => {
      const own = [await cluster.agent.pod(), ...(await webhookPods(cluster))];
      return cutOffPods(own.map(({ status }) => status!.podIP!));
    });

    it.concurrent.for([
      ['enabled', '0.0.0.0:8080', unreachable],
      ['localhost', '127.0.0.1:8080', loopback],
    ] as const)('works with the label %s for an app on %s, and is undone', async ([mode, listen, ns]) => {
      const labels = { app: 'web' };
      const { metadata, spec } = ns.manifest('web', {
        containers: [ordinaryApp(listen)],
        labels,
        spec: { terminationGracePeriodSeconds: 10 },
      });
      await cluster.api.post(`/apis/apps/v1/namespaces/${ns.name}/deployments`, {
        metadata: { name: 'web' },
        spec: { selector: { matchLabels: labels }, strategy: { type: 'Recreate' }, template: { metadata, spec } },
      });
      await cluster.api.post(`${ns.path}/services`, {
        metadata: { name: 'web' },
        spec: { selector: labels, ports: [{ port: 8080 }] },
      });
      const podOtherThan = async (old?: string) =>
        (await waitFor('a new pod', async () => (await ns.pods()).find((pod) => pod.metadata!.name !== old))).metadata!
          .name!;
      const relabelAndRoll = async (old: string, newMode?: string) => {
        await label(ns, newMode);
        const isInForce = async () => gatesOf((await dryRun(sample(), ns.name)).pod).length > 0 === Boolean(newMode);
        await waitFor('the API server to know the label', isInForce);
        await cluster.kubectl(['rollout', 'restart', '-n', ns.name, 'deployment/web']);
        return podOtherThan(old);
      };
      const waitForEndpoint = (ready: boolean) =>
        waitFor(`the endpoint to be ${ready ? 'ready' : 'unready'}`, async () => {
          const slices = await cluster.api.list<V1EndpointSlice>(
            `/apis/discovery.k8s.io/v1/namespaces/${ns.name}/endpointslices`,
          );
          return (
            String(slices.flatMap(({ endpoints }) => endpoints.map((each) => each.conditions!.ready))) === String(ready)
          );
        });

      const crashing = await podOtherThan();
      const crashed = await ns.waitForPod(
        crashing,
        'to be killed by kubelet',
        (pod) => containerStatus(pod)?.restartCount,
      );
      expect(containerStatus(crashed)!.ready).toBe(false);

      const web = await relabelAndRoll(crashing, mode);
      const ready = await ns.waitForReady(web);
      expect([containerStatus(ready)!.restartCount, probesOf(ready)]).toEqual([0, []]);
      await waitForEndpoint(true);

      const app = await ns.app(web);
      const drained = join(cluster.node.state, 'apps', `${ready.metadata!.uid!}.drained`);
      expect(existsSync(drained)).toBe(false);
      await app.setMode('hang');
      await waitForEndpoint(false);
      await ns.waitForPod(web, 'to be restarted', (pod) => containerStatus(pod)!.restartCount === 1);
      expect(existsSync(drained)).toBe(true);
      await ns.waitForReady(web);

      const restored = await ns.pod(await relabelAndRoll(web));
      expect([probesOf(restored), gatesOf(restored)]).toEqual([KUBELETS, []]);
      await cluster.kubectl(['delete', '-n', ns.name, 'deployment/web']);
    });
  });

  it("goes by a pod's own label first, and warns of what stays", async () => {
    await label(other, 'enabled');
    await waitFor(
      'the label to be in force',
      async () => probesOf((await dryRun(sample(), other.name)).pod).length === 0,
    );
    expect(probesOf((await dryRun(sample({ [LABEL]: 'disabled' }), other.name)).pod)).toEqual(KUBELETS);
    const { pod } = await dryRun(sample({ [LABEL]: 'localhost' }), other.name);
    expect(pod.metadata!.annotations!['nsprobe.io/ready']).toContain('host: localhost');

    const withExec = other.manifest('web', { app: { readinessProbe: { exec: { command: ['true'] } } } });
    expect((await dryRun(withExec, other.name)).warnings).toMatch(
      /^Warning: nsprobe: the readinessProbe .* stays with kubelet/,
    );
  });

  it("warns of an invalid annotation in any namespace, in the agent's words", async () => {
    const typo = loopback.manifest('typo', { probes: { ready: 'httpGet: {prot: 8080}' } });
    const { warnings } = await dryRun(typo, loopback.name);
    await cluster.api.post(`${loopback.path}/pods`, typo);
    expect(warnings).toBe(
      `Warning: nsprobe: nsprobe.io/ready: ${(await loopback.waitForReason('typo', 'InvalidProbe')).message!}\n`,
    );
  });

  it('runs at the restricted level', async () => {
    await cluster.kubectl(['label', 'namespace', loopback.name, 'pod-security.kubernetes.io/enforce=restricted']);
    const isRefused = () =>
      dryRun(sample(), loopback.name).then(
        () => false,
        () => true,
      );
    await waitFor('the level to be in force', isRefused);
    const { spec } = (await webhookPods(cluster))[0]!;
    const { pod } = await dryRun({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'copy' }, spec }, loopback.name);
    expect(pod.spec!.containers[0]!.name).toBe('webhook');
  });

  it("admits pods while it is down, and under failurePolicy Fail still lets nsprobe's own start", async () => {
    const secret = async () =>
      (await cluster.api.get<V1Secret>('/api/v1/namespaces/nsprobe/secrets/nsprobe-webhook-tls')).data;
    const scale = (replicas: number) =>
      cluster.kubectl(['scale', '-n', 'nsprobe', 'deployment/nsprobe-webhook', `--replicas=${replicas}`]);
    const stop = async () => {
      await scale(0);
      await waitFor('the webhook to go', async () => (await webhookPods(cluster)).length === 0);
    };
    const before = await secret();
    await stop();
    expect(probesOf(await cluster.api.post(`${other.path}/pods`, sample()))).toEqual(KUBELETS);
    const status = await nsprobe('status', '-n', other.name);
    expect([status.code, status.stdout]).toEqual([
      0,
      expect.stringMatching(/^pod\/web +1 +- +MISSED .* webhook was down: replace web$/m),
    ]);
    await other.deletePod('web', 0);

    await scale(2);
    await installChart(cluster, values({ failurePolicy: 'Fail' }));
    expect(await secret(), 'an upgrade keeps the certificate').toEqual(before);
    await cluster.kubectl(['label', 'namespace', 'nsprobe', `${LABEL}=enabled`]);
    await stop();
    await expect(dryRun(sample(), other.name)).rejects.toThrow('failed calling webhook');
    const agent = await cluster.agent.pod();
    await cluster.kubectl(['delete', 'pod', '-n', 'nsprobe', agent.metadata!.name!]);
    await scale(2);
    await waitForWebhook(cluster);
    for (const pod of [await cluster.agent.waitForReady(), ...(await webhookPods(cluster))])
      expect(gatesOf(pod)).toEqual([]);
    await cluster.kubectl(['label', 'namespace', 'nsprobe', `${LABEL}-`]);
  });
});
