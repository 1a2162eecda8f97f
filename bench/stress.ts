// Costly pods beside ordinary ones: `npm run stress -- --help`. It ends with status 1 if the ordinary ones suffer.
import { setTimeout as sleep } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { Command, Option } from 'commander';
import type { Cluster } from '../test/support/cluster/cluster.js';
import type { Namespace } from '../test/support/cluster/namespace.js';
import { containerStatus } from '../test/support/cluster/pods.js';
import { withCluster } from '../test/support/cluster/start.js';
import { agentDeath, webhookDeath } from '../test/support/costly/agent-life.js';
import { costlyImage, SERVERS_CONTAINER, wasProbed } from '../test/support/costly/container.js';
import { COSTLY_PODS, type CostlyKind, slowAnnotations } from '../test/support/costly/pods.js';
import { installChart } from '../test/support/deploy/release.js';
import { step } from '../test/support/progress.js';
import { waitFor } from '../test/support/wait-for.js';
import { checkClaims } from './claims.js';
import { Observer } from './observer.js';
import { positive } from './options.js';
import { createPods, createSteadyPods, HTTP_PROBE, ordinaryPod } from './ordinary.js';
import { failsByMode, type Outage, type OutagePlan, summarize, timeOutages } from './outages.js';
import { areFlooding, LEAST_TENANTS, reportTenants, startFloods, startTenants } from './tenants.js';
import { agentMemory, cpuSeconds, podCgroup } from './usage.js';

const KINDS = Object.keys(COSTLY_PODS) as CostlyKind[];
/** One of each one's two servers asks for a login past nsprobe's bounds, which is InvalidProbe. The other fails. */
const PAST_LOGIN_BOUNDS: CostlyKind[] = ['postgres-floods', 'rsa-keys'];
const MAX_SLOWDOWN = 1.5;
const USUAL_REPEATS = 3;
const EDIT_EVERY_MS = 500;
const ASK_EVERY_MS = 2000;
/** For the floods to outlast the timing. */
const SPARE_SECONDS = 900;

const options = new Command('npm run stress --')
  .description('Runs pods that are as costly as the limits allow beside ordinary ones, under the chart. Needs root.')
  .option('--minutes <count>', 'how long the costly pods run', positive, 10)
  .option('--ordinary <count>', 'healthy pods, each probed every second', positive, 30)
  .option('--hanging <count>', 'further ordinary pods, which hang again and again', positive, 5)
  .option('--copies <count>', 'pods of each costly kind', positive, 1)
  .option('--tenants <count>', 'further pods that are costly for their spec, files, packets or stops', positive, 105)
  .addOption(new Option('--kinds <names...>', 'the costly kinds').choices(KINDS).default(KINDS, 'all'))
  .parse()
  .opts<{ minutes: number; ordinary: number; hanging: number; copies: number; tenants: number; kinds: CostlyKind[] }>();
if (options.tenants < LEAST_TENANTS) throw new Error(`--tenants must be ${LEAST_TENANTS} or more, to have every kind`);

interface CostlyPod {
  name: string;
  kind: CostlyKind;
}

/** The pod with too many gates has no probe, and no server. */
const hasProbes = ({ kind }: CostlyPod) => kind !== 'many-gates';

async function startCostlyPods(ns: Namespace, image: string): Promise<CostlyPod[]> {
  const pods: CostlyPod[] = [];
  for (const kind of options.kinds) {
    const names = await createPods(ns, kind, options.copies, () => COSTLY_PODS[kind](image));
    pods.push(...names.map((name) => ({ name, kind })));
  }
  for (const { name } of pods.filter(hasProbes)) {
    const started = (pod: V1Pod) => containerStatus(pod, SERVERS_CONTAINER)?.started;
    await ns.waitForPod(name, 'to start', started, { timeoutMs: 180_000, intervalMs: 500 });
  }
  return pods;
}

async function editAnnotations(ns: Namespace, pods: CostlyPod[], until: number): Promise<void> {
  const edited = pods.filter(({ kind }) => kind === 'edited-annotations');
  for (let edit = 1; Date.now() < until; edit++) {
    await Promise.all([sleep(EDIT_EVERY_MS), ...edited.map(({ name }) => ns.setProbes(name, slowAnnotations(edit)))]);
  }
}

async function hangUntil(plan: OutagePlan, until: number): Promise<Outage[]> {
  const outages: Outage[] = [];
  do outages.push(...(await timeOutages(plan, 1)));
  while (Date.now() < until);
  return outages;
}

/** Asks again and again, and returns each error. */
async function errorsUntil(until: number, ask: () => Promise<unknown>): Promise<string[]> {
  const errors: string[] = [];
  while (Date.now() < until) {
    await Promise.all([sleep(ASK_EVERY_MS), ask().catch((error: unknown) => errors.push(String(error)))]);
  }
  return errors;
}

/** Under `Fail`, the API server refuses the pod unless the webhook answers in time. */
function admitOrdinaryPod({ api }: Cluster, ns: Namespace): Promise<unknown> {
  return api.post(`${ns.path}/pods?dryRun=All`, ns.manifest('admitted', ordinaryPod(HTTP_PROBE)));
}

async function describeCostlyPod(ns: Namespace, pod: CostlyPod) {
  const conditions = (await ns.pod(pod.name)).status!.conditions ?? [];
  const reasons = conditions.filter(({ type }) => type.startsWith('nsprobe.io/')).map(({ reason }) => reason);
  return {
    probed: hasProbes(pod) && (await wasProbed(ns, pod.name)),
    delayed: (await ns.events(pod.name)).some(({ reason }) => reason === 'ProbeDelayed'),
    reasons: [...new Set(reasons)].sort().join(' '),
  };
}

/** Prints what became of each, and returns those that did not put their load on the agent. */
async function reportCostlyPods(ns: Namespace, pods: CostlyPod[]): Promise<string[]> {
  const rows = await Promise.all(pods.map((pod) => describeCostlyPod(ns, pod)));
  console.table(Object.fromEntries(pods.map(({ name }, index) => [name, rows[index]])));
  const ranAsMeant = ({ kind }: CostlyPod, reasons: string) =>
    PAST_LOGIN_BOUNDS.includes(kind) ? reasons === 'InvalidProbe ProbeFailed' : !reasons.includes('InvalidProbe');
  const isIdle = (pod: CostlyPod, index: number) =>
    hasProbes(pod) && !(rows[index]!.probed && ranAsMeant(pod, rows[index]!.reasons));
  return pods.filter(isIdle).map(({ name }) => name);
}

async function stress(cluster: Cluster): Promise<void> {
  const values = {
    liveness: { enabled: true, criSocket: cluster.node.criSocket },
    // With one replica, no admission can go around the flood.
    webhook: { enabled: true, replicas: 1, failurePolicy: 'Fail' },
  };
  const [image] = await Promise.all([costlyImage(cluster), installChart(cluster, values)]);
  const agentCgroup = podCgroup(await cluster.agent.pod());
  // Apart, so that the observer does not have to read the costly pods' large objects.
  const [ordinary, costly, tenant] = await Promise.all([
    cluster.createNamespace('ordinary'),
    cluster.createNamespace('costly'),
    cluster.createNamespace('tenant'),
  ]);

  step(`Starting ${options.ordinary + options.hanging} ordinary pods`);
  const observer = await Observer.start(cluster, ordinary);
  const steady = await createSteadyPods(ordinary, options.ordinary);
  const hanging = await createPods(ordinary, 'hanging', options.hanging, () => ordinaryPod(HTTP_PROBE));
  await ordinary.waitForReadyPods(steady.length + hanging.length);
  const victims = await Promise.all(hanging.map((pod) => failsByMode(ordinary, pod, 'hang')));
  const plan: OutagePlan = { observer, victims, probers: ['nsprobe'], giveUpSeconds: 30 };

  step('Timing hangs with no costly pod');
  const usual = summarize(await timeOutages(plan, USUAL_REPEATS), 'nsprobe', plan);

  step(`Starting ${options.tenants} tenants' pods`);
  const tenants = await startTenants(cluster, tenant, options.tenants);
  step(`Starting ${options.kinds.length * options.copies} costly pods`);
  const pods = await startCostlyPods(costly, image);
  await startFloods(cluster, tenant, options.minutes * 60 + SPARE_SECONDS);
  step(`Timing hangs for ${options.minutes} min`);
  const [began, cpuBefore] = [Date.now(), cpuSeconds(cluster, agentCgroup)];
  const until = began + options.minutes * 60_000;
  const metricsUrl = await cluster.agent.url();
  const [outages, failedScrapes, failedAdmissions] = await Promise.all([
    hangUntil(plan, until),
    errorsUntil(until, () => cluster.agent.metrics(metricsUrl)),
    errorsUntil(until, () => admitOrdinaryPod(cluster, ordinary)),
    editAnnotations(costly, pods, until),
  ]);
  const cores = (cpuSeconds(cluster, agentCgroup) - cpuBefore) / ((Date.now() - began) / 1000);
  const stressed = summarize(outages, 'nsprobe', plan);
  console.table({ 'seconds to False, usually': usual, 'beside the costly pods': stressed });

  const idle = await reportCostlyPods(costly, pods);
  await reportTenants(cluster, tenant, tenants);
  // Reading fails while the agent, or one of its helpers, is ending.
  const { cgroupPeakMiB } = await waitFor("the agent's memory", () => agentMemory(cluster));
  const death = await agentDeath(cluster);
  const changed = observer.everUnhealthy(steady);
  const slowdown = stressed.median / usual.median;
  console.log({
    agentMillicores: Math.round(cores * 1000),
    agentPeakMiB: Math.round(cgroupPeakMiB),
    agentDeath: death ?? 'none',
    slowdown: Number(slowdown.toFixed(2)),
    ordinaryPodsThatChanged: changed,
    costlyPodsNotProbed: idle,
    failedScrapes,
    failedAdmissions,
  });
  checkClaims({
    'every costly probe is valid, and every costly server was probed': idle.length === 0,
    'the agent does not restart': death === undefined,
    'the webhook does not restart': (await webhookDeath(cluster)) === undefined,
    'both floods last to the end': await areFlooding(tenant),
    'every scrape and every admission is answered': failedScrapes.length + failedAdmissions.length === 0,
    'no ordinary pod changes state': changed.length === 0,
    'every hang is noticed': usual.missed + stressed.missed === 0,
    [`a pod that hangs is False within ${MAX_SLOWDOWN} times its usual time`]: slowdown <= MAX_SLOWDOWN,
  });
}

await withCluster(step, stress);
