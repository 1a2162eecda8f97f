import type { V1Pod } from '@kubernetes/client-node';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { VERSION } from '../../src/util/version.js';
import { agentImageArchive } from '../support/cluster/images/agent-image.js';
import {
  cluster,
  condition,
  containerStatus,
  describeCluster,
  REPO,
  type TestApp,
  tool,
  useNamespace,
} from '../support/cluster/index.js';
import { CHART } from '../support/deploy/chart.js';
import { checkOutFirstRelease, FIRST_RELEASE } from '../support/deploy/first-release.js';
import { conditionsIn, probe, probingGoesOn, READY, startPod, writesIn } from '../support/faults/observe.js';

const LIVE = 'nsprobe.io/live';
const live = probe({ type: 'liveness', container: 'app', startupSeconds: 60 });

const helm = async (...args: string[]) => cluster.node.run([await tool('helm'), ...args, '--namespace=nsprobe']);
const layoutOf = ({ spec }: V1Pod) => spec!.containers.map(({ name, image }) => `${name} ${image!.split(':')[1]!}`);

// The steps build on each other.
describeCluster(`an upgrade from ${FIRST_RELEASE}`, () => {
  const ns = useNamespace('upgrade');
  let released: string;
  let apps: TestApp[];

  beforeAll(async () => {
    released = await checkOutFirstRelease();
    await cluster.importImage(await agentImageArchive(released, `docker.io/library/nsprobe:${FIRST_RELEASE}`));
    await Promise.all([cluster.agent.remove(), cluster.agent.loadImage()]);
    await cluster.kubectl(['apply', '-f', join(released, 'deploy/namespace.yaml')]);
    const values = `image.tag=${FIRST_RELEASE},liveness.enabled=true,liveness.criSocket=${cluster.node.criSocket}`;
    await helm('install', 'nsprobe', join(released, 'deploy/chart'), '--set', values);
    await cluster.agent.waitForReady();

    await ns.createPod('invalid', { probes: { ready: 'httpGet: {prot: 8080}' } });
    await ns.createPod('undefined', { gates: ['ready'] });
    apps = await Promise.all([
      startPod(ns, 'healthy', { probes: { ready: probe(), live }, gates: ['ready'] }),
      startPod(ns, 'tcp', {
        probes: { ready: probe({ httpGet: undefined, tcpSocket: { host: 'localhost', port: 8080 } }) },
      }),
      startPod(ns, 'broken', { app: { mode: '503' } }),
    ]);
    await ns.waitForReason('healthy', 'ProbeSucceeded', LIVE);
    await ns.waitForReason('invalid', 'InvalidProbe');
    await ns.waitForReason('undefined', 'ProbeNotDefined');
  });

  afterAll(async () => {
    await helm('uninstall', 'nsprobe', '--ignore-not-found');
    await cluster.agent.remove();
  });

  /** Returns the containers of the agent that `change` brought, having asserted that it changed no pod. */
  async function unnoticed(change: () => Promise<unknown>): Promise<string[]> {
    const types = [READY, LIVE, 'Ready'];
    const [before, since] = [await conditionsIn(ns, types), Date.now()];
    await change();
    const agent = await cluster.agent.waitForReady();
    await probingGoesOn(apps, 5);
    expect(await conditionsIn(ns, types)).toEqual(before);
    expect(writesIn(ns, { since })).toEqual([]);
    // That release's helpers have a longer name.
    expect(cluster.node.processes().filter(({ name }) => name.startsWith('nsprobe-helper'))).toHaveLength(apps.length);
    return layoutOf(agent);
  }

  async function expectLivenessToAct(name: string): Promise<void> {
    await ns.createPod(name, { probes: { live }, gates: [] });
    await ns.waitForReason(name, 'ProbeSucceeded', LIVE);
    await (await ns.app(name)).setMode('503');
    await ns.waitForPod(name, 'to be stopped', (pod) => containerStatus(pod)?.lastState?.terminated);
    await ns.deletePod(name);
  }

  it("to today's chart and image changes no pod, with the values that the release had", async () => {
    const upgrade = () => helm('upgrade', 'nsprobe', CHART, '--reuse-values', '--set', 'image.tag=');
    expect(await unnoticed(upgrade)).toEqual([`agent ${VERSION}`, `launcher ${VERSION}`]);
    await expectLivenessToAct('under-launcher');
  });

  it('and back changes no pod', async () => {
    expect(await unnoticed(() => helm('rollback', 'nsprobe', '1'))).toEqual([`agent ${FIRST_RELEASE}`]);
  });

  it("of the image alone, under that release's chart, changes no pod", async () => {
    const upgrade = () =>
      helm('upgrade', 'nsprobe', join(released, 'deploy/chart'), '--reuse-values', '--set', `image.tag=${VERSION}`);
    expect(await unnoticed(upgrade)).toEqual([`agent ${VERSION}`]);
    await expectLivenessToAct('under-root');
    await cluster.kubectl(['exec', '--namespace=nsprobe', 'daemonset/nsprobe', '--', 'nsprobe', 'doctor']);
  });

  it("by kubectl apply, from that release's plain manifests to today's, changes no pod", async () => {
    await helm('uninstall', 'nsprobe');
    await cluster.agent.stop();
    const apply = (checkout: string) => () => cluster.kubectl(['apply', '-k', join(checkout, 'deploy')]);
    await ns.setProbes('healthy', { live: null });
    await apply(released)();
    await ns.waitForPod('healthy', 'to lose its liveness condition', (pod) => !condition(pod, LIVE));
    expect(layoutOf(await cluster.agent.waitForReady())).toEqual([`agent ${VERSION}`]);
    expect(await unnoticed(apply(REPO))).toEqual([`agent ${VERSION}`, `launcher ${VERSION}`]);
  });
});
