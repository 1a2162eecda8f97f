import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, tool, useNamespace, waitFor } from '../support/cluster/index.js';
import { documentedBlock } from '../support/deploy/chart.js';
import { NSPROBE } from '../support/deploy/nsprobe.js';
import { conditionsIn, writesIn } from '../support/faults/observe.js';

const NAMESPACE = '/api/v1/namespaces/nsprobe';
const probe = { httpGet: { host: 'localhost', port: 8080 }, periodSeconds: 0.2 };

/** Runs the commands under a heading of docs/install.md, with more flags for helm. */
async function follow(heading: string, helmFlags = '') {
  const env = { IMAGE: 'nsprobe', HELM: await tool('helm'), KUBECTL: await tool('kubectl'), NODE: process.execPath };
  const programs = `
    helm() { "$HELM" "$@" ${helmFlags}; }
    kubectl() { "$KUBECTL" "$@"; }
    nsprobe() { "$NODE" "$NSPROBE" "$@"; }`;
  const script = `${programs}\n${documentedBlock('install.md', heading)}`;
  return (await cluster.node.run(['sh', '-ec', script], { env: { ...env, NSPROBE } })).stdout;
}

// The steps build on each other.
describeCluster('a Helm release, by the install guide', () => {
  const ns = useNamespace('helm');

  beforeAll(async () => {
    await ns.createPod('healthy', { probes: { ready: probe } });
    await ns.createPod('broken', { probes: { ready: probe }, app: { mode: '503' } });
    await Promise.all([cluster.agent.remove(), cluster.agent.loadImage()]);
  });

  afterAll(async () => {
    // After a failure, leave nothing for the next file's `deploy` to trip over.
    await cluster.node.run([await tool('helm'), 'uninstall', 'nsprobe', '--namespace=nsprobe', '--ignore-not-found']);
    await waitFor('the namespace to settle', async () => {
      const namespace = await cluster.api.find<{ status: { phase: string } }>(NAMESPACE);
      return namespace?.status.phase !== 'Terminating';
    });
  });

  it('installs, and does the main job', async () => {
    await follow('Install with Helm');
    await ns.waitForReady('healthy');
    await ns.waitForReason('broken', 'ProbeFailed');
    await ns.waitForReady('broken', false);
  });

  it('upgrades with no write and no pod transition', async () => {
    const types = (await ns.pod('healthy')).status!.conditions!.map(({ type }) => type);
    const [oldAgent, before, since] = [await cluster.agent.pod(), await conditionsIn(ns, types), Date.now()];
    await follow('Upgrade', `--set liveness.enabled=true,liveness.criSocket=${cluster.node.criSocket}`);
    expect((await cluster.agent.waitForReady()).metadata!.uid).not.toBe(oldAgent.metadata!.uid);
    for (const pod of await ns.pods()) await (await ns.app(pod)).waitForConnections(5);

    expect(writesIn(ns, { since })).toEqual([]);
    expect(await conditionsIn(ns, types)).toEqual(before);
  });

  it('still restarts a hung container after the runtime has made a new socket', async () => {
    const live = { ...probe, type: 'liveness', container: 'app', startupSeconds: 60, failureThreshold: 1 };
    await ns.createPod('hung', { probes: { live }, gates: [] });
    await ns.waitForReason('hung', 'ProbeSucceeded', 'nsprobe.io/live');
    const agentPid = await cluster.agent.pid();

    await cluster.node.restart('containerd');
    await (await ns.app('hung')).setMode('hang');
    await ns.waitForPod('hung', 'to restart', (pod) => containerStatus(pod)!.restartCount > 0);
    expect(await cluster.agent.pid()).toBe(agentPid);
  });

  it('uninstalls, leaves nothing, and frees the pods that it held back', async () => {
    expect(await follow('Uninstall')).toMatch(/^helm +broken +\S+ +ready +released$/m);
    await ns.waitForReady('broken');
    await ns.waitForReason('broken', 'Released');
    await ns.waitForReason('healthy', 'ProbeSucceeded');

    const kinds = 'clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings';
    expect(await cluster.kubectl(['get', kinds, '-l', 'app.kubernetes.io/name=nsprobe', '-o', 'name'])).toBe('');
    expect(await cluster.api.find(NAMESPACE)).toBeUndefined();
    expect(cluster.agent.helpers()).toEqual([]);
  });
});
