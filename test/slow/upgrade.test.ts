import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { VERSION } from '../../src/util/version.js';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  REPO,
  type TestApp,
  useNamespace,
} from '../support/cluster/index.js';
import { agentImageArchive } from '../support/cluster/images/agent-image.js';
import { CHART } from '../support/deploy/chart.js';
import { LAST_RELEASE, LAST_VERSION } from '../support/deploy/released.js';
import { helm, installRelease, LIVE, live, storeFirstFormat, unnoticed } from '../support/deploy/upgrade.js';
import { probe, startPod } from '../support/faults/observe.js';

const both = (tag: string) => [`agent ${tag}`, `launcher ${tag}`];

// The steps build on each other.
describeCluster(`an upgrade from ${LAST_RELEASE}`, () => {
  const ns = useNamespace('upgrade');
  let released: string;
  let apps: TestApp[];

  /** A pod with what format 2 adds: a startup probe, a secret, a database's handler and a shadow. */
  async function storeSecondFormat(): Promise<TestApp> {
    await cluster.api.post(`${ns.path}/secrets`, { metadata: { name: 'key' }, stringData: { key: 'open' } });
    const httpGet = { host: 'localhost', port: 8080, httpHeaders: [{ name: 'X-Key', valueFile: 'key' }] };
    const app = await startPod(ns, 'newer', {
      probes: {
        ready: probe({ httpGet }),
        start: probe({ type: 'startup', container: 'app', failureThreshold: 600 }),
        redis: probe({ httpGet: undefined, redis: { host: 'localhost' } }),
      },
      gates: ['ready', 'start'],
      app: {
        listen: ['0.0.0.0:8080'],
        readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 30 },
        volumeMounts: [{ name: 'key', mountPath: '/run/nsprobe' }],
      },
      spec: { volumes: [{ name: 'key', secret: { secretName: 'key' } }] },
    });
    await ns.waitForReason('newer', 'ProbeFailed', 'nsprobe.io/redis');
    await ns.waitForReason('newer', 'ProbeSucceeded', 'nsprobe.io/shadow-ready');
    return app;
  }

  beforeAll(async () => {
    released = await installRelease(LAST_RELEASE, `--set=shadow.namespaces={${ns.name}}`);
    apps = (await Promise.all([storeFirstFormat(ns), storeSecondFormat()])).flat();
  });

  afterAll(async () => {
    await helm('uninstall', 'nsprobe', '--ignore-not-found', '--no-hooks');
    await cluster.agent.remove();
  });

  it("to today's chart and image changes no pod, with the values that the release had", async () => {
    const upgrade = () => helm('upgrade', 'nsprobe', CHART, '--reuse-values', '--set', 'image.tag=');
    expect(await unnoticed(ns, apps, upgrade)).toEqual(both(VERSION));

    await ns.createPod('failing', { probes: { live }, gates: [] });
    await ns.waitForReason('failing', 'ProbeSucceeded', LIVE);
    await (await ns.app('failing')).setMode('503');
    await ns.waitForPod('failing', 'to be stopped', (pod) => containerStatus(pod)?.lastState?.terminated);
    await ns.deletePod('failing');
    await cluster.kubectl(['exec', '--namespace=nsprobe', 'daemonset/nsprobe', '--', 'nsprobe', 'doctor']);
  });

  it('and back changes no pod', async () => {
    expect(await unnoticed(ns, apps, () => helm('rollback', 'nsprobe', '1'))).toEqual(both(LAST_RELEASE));
  });

  it("by kubectl apply, from that release's plain manifests to today's, changes no pod", async () => {
    await helm('uninstall', 'nsprobe', '--no-hooks');
    await cluster.agent.stop();
    const apply = (checkout: string) => () => cluster.kubectl(['apply', '-k', join(checkout, 'deploy')]);
    await cluster.importImage(await agentImageArchive(released, `docker.io/library/nsprobe:${LAST_VERSION}`));
    // The plain manifests have neither liveness nor shadows.
    await ns.setProbes('healthy', { live: null });
    await apply(released)();
    await ns.waitForPod('healthy', 'to lose its liveness condition', (pod) => !condition(pod, LIVE));
    await ns.waitForPod('newer', 'to lose its shadow', (pod) => !condition(pod, 'nsprobe.io/shadow-ready'));
    const userOf = async () => (await cluster.agent.waitForReady()).spec!.containers[0]!.securityContext!.runAsUser;
    expect(await userOf()).toBe(65532);
    expect(await unnoticed(ns, apps, apply(REPO))).toEqual(both(VERSION));
    expect(await userOf()).toBe(60973);
  });
});
