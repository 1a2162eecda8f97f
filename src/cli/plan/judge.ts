// From a forecast and what is known of the cluster to a verdict on one workload. It is pure.
import { BLAME_THE_NETWORK, NOT_ON_LOCALHOST, TAKE_OVER_LOCALHOST } from '../../conditions/explanations.js';
import { fitsNode } from '../../migrate/placement.js';
import { containerNamed } from '../../migrate/software/marks.js';
import { factsOf, isHarmedBy } from '../../migrate/software/pod-software.js';
import { relayOf } from '../../spec/relay.js';
import { type Moved, RECORD_KEY } from '../../takeover/record.js';
import { RELAY_CONTAINER } from '../../util/relay-container.js';
import { someOf } from '../shared/print.js';
import type { Forecast } from './forecast.js';
import type { LivePod, SeenShadow } from './live-pods.js';
import { leadsTo } from './routes.js';
import type { Surroundings } from './surroundings.js';
import type { Outcome, WorkloadPlan } from './types.js';
import type { Workload } from './workloads.js';

const MAX_NODES_NAMED = 3;

export function judge(workload: Workload, forecast: Forecast, surroundings: Surroundings): WorkloadPlan {
  const { moved, stayed, label, unchecked } = forecast;
  const doesMove = moved.length > 0;
  const isRelayed = relayOf(forecast.pod.spec) !== undefined;
  const isTakenOver = ({ probeKeys }: LivePod): boolean => moved.some(({ to }) => probeKeys.includes(to));
  const takenOver = workload.livePods.filter(isTakenOver);
  const kubelets = doesMove ? workload.livePods.filter((pod) => !isTakenOver(pod)) : [];
  const breaks = [
    ...refusalOf(forecast),
    ...(doesMove ? missingAgents(workload, forecast, surroundings) : []),
    ...harmedRoutes(workload, forecast, surroundings),
    ...failingShadows(kubelets, forecast),
  ];

  const troubles = kubelets.flatMap((pod) => troubleOf(pod, surroundings) ?? []);
  const [isUnreachable, isOnLoopback] = [troubles.includes('unreachable'), troubles.includes('loopback')];
  const wouldPass = isUnreachable || (isOnLoopback && label === 'localhost');
  const isRescued = wouldPass && !keepsNetworkProbe(forecast);
  const gains = sentences(
    [isRescued && isUnreachable, 'kubelet cannot reach it, and it passes inside the pod'],
    [isRescued && !isUnreachable, 'it listens on loopback only, where kubelet cannot reach it'],
    [moved.some(({ was }) => typeof was === 'string'), 'no command has to be started for each attempt'],
  );
  const notes = sentences(
    [
      isOnLoopback && label === 'enabled',
      'it listens on loopback only, and would go on failing: try --label localhost',
    ],
    [wouldPass && !isRescued, 'kubelet cannot reach it, and would go on failing the probes that stay: move those too'],
    [doesMove && isRelayed, `it is sandboxed, and needs the sidecar ${RELAY_CONTAINER}, which the webhook adds`],
    [
      isRelayed && troubles.includes('unexplained'),
      'kubelet holds a pod unready, and a sandbox has no shadow to say why',
    ],
    [
      !isRelayed && troubles.includes('unexplained'),
      'kubelet holds a pod unready, and no shadow says why: see shadow.namespaces',
    ],
    [takenOver.some(({ failsOwnProbe }) => failsOwnProbe), 'a probe that has moved is failing: see nsprobe status'],
  );

  const outcomes: [boolean, Outcome][] = [
    [breaks.length > 0, 'breaks'],
    [takenOver.length > 0, 'takenOver'],
    [!doesMove, 'stays'],
    [gains.length > 0, 'gains'],
    [troubles.includes('unexplained'), 'unknown'],
  ];
  return {
    namespace: workload.namespace,
    workload: workload.name,
    outcome: outcomes.find(([holds]) => holds)?.[1] ?? 'noGain',
    moved: moved.map(({ container, type, to }) => ({ container, type, to })),
    stayed,
    breaks,
    gains,
    notes: [...forecast.notes, ...notes],
    unchecked,
  };
}

function sentences(...candidates: [holds: boolean, text: string][]): string[] {
  return candidates.flatMap(([holds, text]) => (holds ? text : []));
}

function refusalOf({ refusal, moved }: Forecast): string[] {
  if (refusal === undefined) return [];
  const cause = moved.length > 0 ? '' : `, for the annotation ${RECORD_KEY} alone`;
  return [`every new pod would be refused${cause}: ${refusal}`];
}

function keepsNetworkProbe({ pod, stayed }: Forecast): boolean {
  return stayed.some(({ container, type }) => !containerNamed(pod, container)?.[`${type}Probe`]?.exec);
}

function missingAgents({ placement, livePods }: Workload, { pod }: Forecast, surroundings: Surroundings): string[] {
  const { nodesWithAgent, nodesWithoutAgent } = surroundings;
  const possible = nodesWithoutAgent.filter((node) => fitsNode(placement ?? pod.spec ?? {}, node));
  const present = livePods.flatMap(({ node }) => (node && nodesWithAgent?.has(node) === false ? node : []));
  const nodes = [...new Set([...present, ...possible.map(({ metadata }) => metadata?.name ?? '')])].sort();
  if (nodes.length === 0) return [];
  return [`nothing would probe it on a node that has no ready agent: ${someOf(nodes, MAX_NODES_NAMED)}`];
}

function harmedRoutes({ namespace }: Workload, { pod, moved }: Forecast, { routes }: Surroundings): string[] {
  const facts = moved.map(({ container, type, was }) =>
    factsOf(container, type, typeof was === 'string' ? { exec: {} } : was),
  );
  const harmed = (routes.get(namespace) ?? []).filter(
    (route) => leadsTo(route, pod) && facts.some((probe) => isHarmedBy(route.software, probe)),
  );
  // One route of each load balancer says it all.
  return [...new Map(harmed.toReversed().map(({ software, through }) => [software, through]))].map(
    ([{ harm = '' }, through]) => `it is behind ${through}: ${harm}`,
  );
}

/** One for each probe that passes for kubelet, and whose shadow shows that it would fail once it has moved. */
function failingShadows(livePods: readonly LivePod[], { moved, label }: Forecast): string[] {
  const wouldFail = (shadow: SeenShadow): boolean => {
    if (shadow.passes) return label === 'localhost' && shadow.message.includes(NOT_ON_LOCALHOST);
    return !failsForLoopback(shadow) && !(label === 'localhost' && shadow.message.includes(TAKE_OVER_LOCALHOST));
  };
  const failing = livePods.flatMap(({ shadows }) => shadows.filter((each) => each.passesForKubelet && wouldFail(each)));
  const isOf = (probe: Moved, { container, type }: SeenShadow): boolean =>
    container === probe.container && type === probe.type;
  return moved.flatMap((probe) => {
    const shadow = failing.find((each) => isOf(probe, each));
    return shadow ? `its ${probe.type} probe passes for kubelet, and would fail inside the pod: ${shadow.message}` : [];
  });
}

/** Whether kubelet's probe fails since the app is on loopback. For liveness, it may not have restarted it yet. */
function failsForLoopback({ message, type, passesForKubelet }: SeenShadow): boolean {
  return message.includes(TAKE_OVER_LOCALHOST) && (type !== 'readiness' || !passesForKubelet);
}

/** Undefined unless a probe fails for kubelet, and the app may not be to blame. */
function troubleOf(
  pod: LivePod,
  { explanations }: Surroundings,
): 'unreachable' | 'loopback' | 'unexplained' | undefined {
  if (pod.shadows.some(failsForLoopback)) return 'loopback';
  if (pod.isReadyToKubelet || !pod.node) return undefined;
  const failing = pod.shadows.filter(({ passesForKubelet }) => passesForKubelet === false);
  if (failing.length > 0) return failing.some(({ passes, isExec }) => passes && !isExec) ? 'unreachable' : undefined;
  // While kubelet's startup probe fails, there is no condition, and only an Event.
  const explanation = explanations.get(pod.uid);
  if (explanation === undefined) return 'unexplained';
  if (explanation.includes(TAKE_OVER_LOCALHOST)) return 'loopback';
  return explanation.includes(BLAME_THE_NETWORK) ? 'unreachable' : undefined;
}
