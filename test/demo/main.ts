// Shows nsprobe on a throwaway cluster: a timeout is explained, and a pod that kubelet cannot probe is shadowed, planned for, taken over, and annotated.
import type { V1Pod, V1PodTemplateSpec } from '@kubernetes/client-node';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { stringify } from 'yaml';
import type { Cluster } from '../support/cluster/cluster.js';
import { prepareExample } from '../support/cluster/example.js';
import { Namespace } from '../support/cluster/namespace.js';
import { enableGvisor } from '../support/cluster/node/gvisor.js';
import { condition, isReady } from '../support/cluster/pods.js';
import { withCluster } from '../support/cluster/start.js';
import { shellQuote, tool } from '../support/cluster/tools/index.js';
import { installChart } from '../support/deploy/release.js';
import { step } from '../support/progress.js';
import { REPO } from '../support/run.js';
import { waitFor } from '../support/wait-for.js';

const { keep } = new Command('npm run demo --')
  .option('--keep', 'leave the cluster up afterwards, until Ctrl-C')
  .parse()
  .opts<{ keep?: boolean }>();

const [SLOW_POD, KUBELET_POD, TAKEN_OVER_POD, NSPROBE_POD] = [
  'timing-out',
  'probed-by-kubelet',
  'taken-over',
  'annotated',
];

// kubectl's own READY column counts containers, and leaves readiness gates out.
const READY_COLUMNS = 'custom-columns=NAME:.metadata.name,READY:.status.conditions[?(@.type=="Ready")].status';

const show = (text: string) => console.log(`${text.trimEnd().replace(/^/gm, '    ')}\n`);

/** The example's pod, with kubelet's probe in place of the annotation and the gate. */
function withKubeletProbe({ spec }: V1PodTemplateSpec): V1Pod['spec'] {
  const twin = structuredClone(spec!);
  delete twin.readinessGates;
  twin.containers[0]!.readinessProbe = { httpGet: { port: 8080, path: '/healthz' }, periodSeconds: 2 };
  return twin;
}

/** The same server on its pod's IP, with a health check that needs more CPU than its limit gives it in a second. */
function withTightLimit(template: V1PodTemplateSpec): V1Pod['spec'] {
  const spec = withKubeletProbe(template)!;
  const check = '#!/bin/sh\ni=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo';
  const script =
    'mkdir -p /www/cgi-bin; cd /www/cgi-bin; echo "$0" >healthz; chmod +x healthz; exec httpd -f -p 8080 -h /www';
  Object.assign(spec.containers[0]!, {
    command: ['sh', '-c', script, check],
    resources: { limits: { cpu: '20m' } },
    readinessProbe: { httpGet: { port: 8080, path: '/cgi-bin/healthz' }, periodSeconds: 2 },
  });
  return spec;
}

async function demonstrate(cluster: Cluster): Promise<void> {
  const ns = new Namespace(cluster, 'default');
  const kubectl = async (...args: string[]) => {
    show(
      `$ kubectl ${args.map((arg) => (/^[\w./=,:-]+$/.test(arg) ? arg : shellQuote(arg))).join(' ')}\n${await cluster.kubectl(args)}`,
    );
  };
  const nsprobe = async (...args: string[]) => {
    const { stdout } = await cluster.node.run([process.execPath, 'bin/nsprobe.js', ...args], {
      allowFailure: args[0] === 'why',
    });
    show(`$ nsprobe ${args.join(' ')}\n${stdout}`);
  };
  const showWarning = async (pod: string, reason: string) => {
    await waitFor(`a ${reason} Event`, async () => (await ns.events(pod)).some((event) => event.reason === reason));
    await kubectl('events', '--for', `pod/${pod}`, '--types', 'Warning');
  };

  step("Building the agent's image from the Dockerfile");
  await cluster.agent.loadImage();
  step('Installing the chart, with shadow.namespaces={default} and webhook.enabled=true');
  await installChart(cluster, { shadow: { namespaces: [ns.name] }, webhook: { enabled: true } });
  await kubectl('get', 'daemonset,deployment', '-n', 'nsprobe');

  step("Why: an ordinary pod's readiness probe times out. Kubelet cannot say why, and nsprobe can");
  const { template } = (await prepareExample(cluster)).spec!;
  await cluster.api.post(`${ns.path}/pods`, { metadata: { name: SLOW_POD }, spec: withTightLimit(template) });
  await ns.waitForPod(SLOW_POD, 'to be explained', (pod) =>
    condition(pod, 'nsprobe.io/shadow-ready')?.message?.includes('CPU limit'),
  );
  await nsprobe('why', SLOW_POD);
  await ns.deletePod(SLOW_POD);

  step('Shadow: an ordinary pod whose web server is bound to 127.0.0.1 never becomes Ready, and nsprobe says why');
  const ordinary = (name: string) => ({ metadata: { name }, spec: withKubeletProbe(template) });
  await cluster.api.post(`${ns.path}/pods`, ordinary(KUBELET_POD));
  await showWarning(KUBELET_POD, 'ProbeExplained');
  if (isReady(await ns.pod(KUBELET_POD))) throw new Error(`${KUBELET_POD} should not be Ready`);
  step('The shadow fails just as kubelet does, so the two agree, and its message has the cause');
  await nsprobe('status', '--shadow');

  step('Plan: what a takeover would do to each workload, with nothing changed');
  await nsprobe('plan', '--label', 'localhost');

  step('Takeover: after one label, a new pod from the same manifest is probed from inside');
  await kubectl('label', 'namespace', ns.name, 'nsprobe.io/takeover=localhost');
  await waitFor('the API server to know the label', async () => {
    const { spec } = await cluster.api.post<V1Pod>(`${ns.path}/pods?dryRun=All`, ordinary(TAKEN_OVER_POD));
    return spec!.readinessGates;
  });
  step(`Creating the pod ${TAKEN_OVER_POD}`);
  await cluster.api.post(`${ns.path}/pods`, ordinary(TAKEN_OVER_POD));
  await ns.waitForReady(TAKEN_OVER_POD);
  await kubectl('get', 'pods', '-o', READY_COLUMNS);
  await nsprobe('status');

  step('Annotation: a pod can also write its probe itself');
  const { annotations } = template.metadata!;
  show(stringify(annotations));
  await cluster.api.post(`${ns.path}/pods`, { metadata: { name: NSPROBE_POD, annotations }, spec: template.spec });
  await ns.waitForReady(NSPROBE_POD);

  step('Breaking the app');
  await kubectl('exec', NSPROBE_POD, '--', 'rm', '/www/healthz');
  await ns.waitForReady(NSPROBE_POD, false);
  step('After three failures the condition is False, the pod is unready, and an Event says why');
  show(stringify(await ns.waitForReason(NSPROBE_POD, 'ProbeFailed')));
  await showWarning(NSPROBE_POD, 'ProbeFailed');
  await kubectl('get', 'pods', '-o', READY_COLUMNS);

  step('Fixing it');
  await kubectl('exec', NSPROBE_POD, '--', 'touch', '/www/healthz');
  await ns.waitForReady(NSPROBE_POD);
  await kubectl('get', 'pods', '-o', READY_COLUMNS);
}

/** The cluster has no address on the host, so kubectl must run in its namespaces. */
async function stayUp(cluster: Cluster): Promise<never> {
  const { node } = cluster;
  const command = node.enter(['env', `KUBECONFIG=${node.kubeconfig}`, `KUBECACHEDIR=${node.state}/home`]);
  const wrap = (name: string, ...program: string[]): string => {
    const [enter, run] = [command, program].map((words) => words.map(shellQuote).join(' '));
    writeFileSync(join(node.state, name), `#!/bin/sh\nexec ${enter!} env -C "$PWD" ${run!} "$@"\n`, { mode: 0o755 });
    return join(node.state, name);
  };
  const kubectl = wrap('kubectl', await tool('kubectl'));
  const helm = wrap('helm', await tool('helm'));
  const nsprobe = wrap('nsprobe', process.execPath, join(REPO, 'bin/nsprobe.js'));
  await enableGvisor(cluster);
  step('It also has the RuntimeClass gvisor, for trying docs/sandboxes.md');
  step('The cluster stays up until you press Ctrl-C. In another terminal, as root:');
  show(`${kubectl} describe pod ${NSPROBE_POD}\n${nsprobe} status\n${helm} get values nsprobe -n nsprobe`);
  return new Promise(() => undefined);
}

await withCluster(step, async (cluster) => {
  await demonstrate(cluster);
  if (keep) await stayUp(cluster);
});
