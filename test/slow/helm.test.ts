import { afterAll, beforeAll, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, tool, useNamespace, waitFor } from '../support/cluster/index.js';
import { documentedBlock } from '../support/deploy/chart.js';
import { runCommands } from '../support/deploy/commands.js';
import { nsprobe } from '../support/deploy/nsprobe.js';
import { conditionsIn, writesIn } from '../support/faults/observe.js';

const NAMESPACE = '/api/v1/namespaces/nsprobe';
const probe = { httpGet: { host: 'localhost', port: 8080 }, periodSeconds: 0.2 };

async function helm(...args: string[]) {
  const { code, stdout, stderr } = await cluster.node.run([await tool('helm'), ...args, '--namespace=nsprobe'], {
    allowFailure: true,
  });
  return { code, output: stdout + stderr };
}

/** Runs the commands under a heading of docs/install.md, with more flags for helm. */
const follow = (heading: string, helmFlags = '') => runCommands(documentedBlock('install.md', heading), helmFlags);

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
    await helm('uninstall', 'nsprobe', '--ignore-not-found', '--no-hooks');
    await waitFor('the namespace to settle', async () => {
      const namespace = await cluster.api.find<{ status: { phase: string } }>(NAMESPACE);
      return namespace?.status.phase !== 'Terminating';
    });
  });

  it('installs, passes its own test, and does the main job', async () => {
    expect(await follow('Install with Helm')).toMatch(/ok on node .* ProbeSucceeded.*\nok on node .* ProbeFailed/);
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

  it('fails its test where the agents do not act, and says how to move it', async () => {
    await follow('Upgrade', `--set=namespaces={${ns.name}}`);
    const { code, output } = await helm('test', 'nsprobe');
    expect([code, output]).toEqual([1, expect.stringContaining('hooks.testNamespace')]);
    await follow('Upgrade', `--set=hooks.testNamespace=${ns.name}`);
    expect(await helm('test', 'nsprobe')).toMatchObject({ code: 0 });
    await ns.deletePod('nsprobe-test');
  });

  it('refuses to uninstall while pods of any kind of workload depend on it, and gives the way out', async () => {
    const labels = { app: 'db' };
    const template = ns.manifest('db', { labels, probes: { ready: probe } });
    const statefulSets = `/apis/apps/v1/namespaces/${ns.name}/statefulsets`;
    await cluster.api.post(statefulSets, {
      metadata: { name: 'db' },
      spec: { selector: { matchLabels: labels }, template },
    });
    await ns.createPod('trial', { probes: { ready: probe }, gates: [] });
    await ns.waitForReady('db-0');

    const { code, output } = await helm('uninstall', 'nsprobe');
    // Helm 4 quotes the log, line ends and all.
    const rows = output.split(/\\n|\n/).filter((line) => line.startsWith(`${ns.name}  `));
    expect(rows.map((row) => row.split(/ +/).slice(1).join(' '))).toEqual([
      'pod/broken 1 gate',
      'statefulset/db 1 gate',
      'pod/healthy 1 gate',
      'pod/hung 1 liveness',
    ]);
    expect([code, output]).toEqual([
      1,
      expect.stringMatching(/rollout restart deployment,statefulset,daemonset.*--no-hooks/s),
    ]);
    await (await ns.app('healthy')).waitForConnections(3);
    await cluster.api.delete(`${statefulSets}/db`);
  });

  it('can be kept and upgraded after that refusal', async () => {
    const agent = await cluster.agent.pod();
    const { version } = JSON.parse((await helm('status', 'nsprobe', '--output=json')).output) as { version: number };
    expect(await helm('rollback', 'nsprobe', String(version))).toMatchObject({ code: 0 });
    await follow('Upgrade');
    expect((await cluster.agent.pod()).metadata!.uid).toBe(agent.metadata!.uid);
  });

  it('uninstalls all the same with --no-hooks, after which release frees the pods', async () => {
    expect(await helm('uninstall', 'nsprobe', '--no-hooks')).toMatchObject({ code: 0 });
    await cluster.agent.stop();
    expect((await nsprobe('release', '-A')).stdout).toMatch(/^helm +broken +\S+ +ready +released$/m);
    await ns.waitForReady('broken');
    await ns.waitForReason('broken', 'Released');
    await ns.waitForReason('healthy', 'ProbeSucceeded');
  });

  it('uninstalls once no pod depends on it, and leaves nothing', async () => {
    await follow('Install with Helm');
    await Promise.all(['healthy', 'broken', 'hung'].map((name) => ns.deletePod(name)));
    await follow('Uninstall');
    const kinds = 'clusterroles,clusterrolebindings,validatingadmissionpolicies,validatingadmissionpolicybindings';
    expect(await cluster.kubectl(['get', kinds, '-l', 'app.kubernetes.io/name', '-o', 'name'])).toBe('');
    expect(await cluster.api.find(NAMESPACE)).toBeUndefined();
    expect(cluster.agent.helpers()).toEqual([]);
  });
});
