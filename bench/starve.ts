// nsprobe beside kubelet on a node with no CPU to spare: `npm run starve -- --help`. It ends with status 1 if nsprobe
// is much the slower to notice a broken app, or fails a healthy one.
import { Command } from 'commander';
import type { Cluster } from '../test/support/cluster/cluster.js';
import { withCluster } from '../test/support/cluster/start.js';
import { agentDeath } from '../test/support/costly/agent-life.js';
import { installChart } from '../test/support/deploy/release.js';
import { step } from '../test/support/progress.js';
import { checkClaims } from './claims.js';
import { measureContention, requestedMillicores, shareMillicores, startBatchPod } from './contention.js';
import { Observer } from './observer.js';
import { positive } from './options.js';
import { createPods, createSteadyPods, HTTP_PROBE, ordinaryPod, TIMING } from './ordinary.js';
import { failsByMode, failsBySigstop, type OutagePlan, summarize, timeOutages, type Victim } from './outages.js';

const allowedSeconds = (kubeletSeconds: number) => 1.25 * kubeletSeconds + 1;
const MAX_IDLE_PERCENT = 2;
/** The kernel's weights are whole numbers, so a share is only near its request. */
const SHARE_MARGIN = 1.2;

const options = new Command('npm run starve --')
  .description('Fills every core, then times nsprobe and kubelet on the same broken apps. Needs root.')
  .option('--timeouts <seconds>', 'separated by commas', (text) => text.split(',').map(positive), [1, 5, 10])
  .option('--pods <count>', 'apps that break, for each timeout and for the 503', positive, 4)
  .option('--repeats <count>', 'how often each breaks', positive, 2)
  .option('--ordinary <count>', 'healthy pods, each probed every second', positive, 50)
  .parse()
  .opts<{ timeouts: number[]; pods: number; repeats: number; ordinary: number }>();

interface Trial {
  name: string;
  timeoutSeconds: number;
  victim: (pod: string) => Promise<Victim>;
}

async function compare(observer: Observer, { name, timeoutSeconds }: Trial, victims: Victim[]) {
  const giveUpSeconds = 2 * TIMING.failureThreshold * timeoutSeconds + 15;
  const plan: OutagePlan = { observer, victims, probers: ['nsprobe', 'kubelet'], giveUpSeconds };
  const outages = await timeOutages(plan, options.repeats);
  return { name, nsprobe: summarize(outages, 'nsprobe', plan), kubelet: summarize(outages, 'kubelet', plan) };
}

async function starve(cluster: Cluster): Promise<void> {
  await installChart(cluster);
  const ns = await cluster.createNamespace('starve');
  const trials: Trial[] = [
    ...options.timeouts.map((timeoutSeconds) => ({
      name: `stopped, timeout ${timeoutSeconds} s`,
      timeoutSeconds,
      victim: (pod: string) => failsBySigstop(cluster, ns, pod),
    })),
    { name: '503', timeoutSeconds: TIMING.timeoutSeconds, victim: (pod) => failsByMode(ns, pod, '503') },
  ];

  const podCount = options.ordinary + trials.length * options.pods;
  step(`Starting ${podCount} pods`);
  const observer = await Observer.start(cluster, ns);
  const steady = await createSteadyPods(ns, options.ordinary);
  const pods = await Promise.all(
    trials.map(({ timeoutSeconds }, index) => {
      const probe = { ...HTTP_PROBE, timeoutSeconds };
      return createPods(ns, `trial-${index}`, options.pods, () => ordinaryPod(probe, probe));
    }),
  );
  await ns.waitForReadyPods(podCount);
  const victims = await Promise.all(trials.map(({ victim }, index) => Promise.all(pods[index]!.map(victim))));
  const [agent, agentPid] = await Promise.all([cluster.agent.pod(), cluster.agent.pid()]);

  step('Filling every core, and breaking apps');
  const batch = await startBatchPod(cluster, ns);
  const agentShare = shareMillicores(cluster, agent);
  const contentionSoFar = measureContention(cluster, agent, agentPid, batch);
  const results = await Promise.all(trials.map((trial, index) => compare(observer, trial, victims[index]!)));

  const rows = results.flatMap(({ name, nsprobe, kubelet }) => [
    [`${name}: kubelet`, kubelet] as const,
    [`${name}: nsprobe`, { ...nsprobe, allowed: Number(allowedSeconds(kubelet.median).toFixed(2)) }] as const,
  ]);
  console.log('Seconds from the break to False:');
  console.table(Object.fromEntries(rows));
  const death = await agentDeath(cluster);
  if (death) throw new Error(`the agent died: ${death}`);
  const contention = contentionSoFar();
  const changed = observer.everUnhealthy(steady);
  console.log({
    ...contention,
    agentShareMillicores: agentShare,
    agentStallErrors: (await cluster.agent.metrics()).errors('event_loop_stall'),
    healthyPodsThatChanged: changed,
  });

  const timely = results.map(({ name, nsprobe, kubelet }) => {
    const holds = nsprobe.missed + kubelet.missed === 0 && nsprobe.median <= allowedSeconds(kubelet.median);
    return [`${name}: always noticed, and within 1.25 times kubelet's time plus a second`, holds] as const;
  });
  checkClaims({
    'every core is full': contention.idlePercent <= MAX_IDLE_PERCENT,
    "the agent's share is the chart's request": agentShare <= SHARE_MARGIN * requestedMillicores(agent),
    ...Object.fromEntries(timely),
    'no healthy pod changes state': changed.length === 0,
  });
}

await withCluster(step, starve);
