// From a pod and its Events to sentences. It does no I/O.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { allContainers, isReady, isTrue } from '../../pod/metadata.js';
import { isFinished } from '../../pod/view.js';
import { longRunningContainers } from '../../spec/containers.js';
import { isRelay } from '../../spec/relay.js';
import { PREFIX } from '../../spec/types.js';
import { conditionsOf } from '../shared/cluster-pods.js';
import { explainKubeletsProbes } from './kubelet-probes.js';
import { explainOwnProbes, explainWarnings } from './own-probes.js';
import { explainRestart } from './restarts.js';
import { type Finding, sentences, type Subject, tidied } from './subject.js';

const MISSED_TAKEOVER =
  "Its takeover label asks for kubelet's probes to be moved, but it was made before the label was set, or while the " +
  'webhook was down. Replace the pod.';

export interface Surroundings {
  readonly hasMissedTakeover?: boolean;
  /** Known only to a user who may see the agents. */
  readonly hasNoAgent?: boolean;
}

/** What keeps the pod unready comes first, then what has restarted it, and then what may do either. */
export function explainPod(subject: Subject, { hasMissedTakeover, hasNoAgent }: Surroundings): Finding[] {
  const { pod } = subject;
  const phase = explainPhase(subject);
  const present = phase ? [phase] : explainPresent(subject);
  if (!isReady(pod) && !isHeldBack(subject) && !phase) {
    const text =
      'Its containers and gates are ready, and Kubernetes has not marked it Ready. If that lasts, ' +
      `node ${pod.spec?.nodeName ?? ''} is likely to be NotReady.`;
    present.unshift({ kind: 'pod', text: sentences(text) });
  }
  if (hasNoAgent && !phase) {
    const text = `Node ${pod.spec?.nodeName ?? ''} has no ready agent, so what nsprobe has found may be out of date`;
    present.push({ kind: 'pod', text: sentences(text) });
  }
  return [
    ...present,
    ...allContainers(pod).flatMap((container) => explainRestart(subject, container) ?? []),
    ...(phase ? [] : explainWarnings(subject)),
    ...(hasMissedTakeover && !phase ? [{ kind: 'takeover', text: MISSED_TAKEOVER } as const] : []),
  ];
}

/** Set if the pod is at a point in its life where no probe matters. */
function explainPhase({ pod }: Subject): Finding | undefined {
  const { phase = '', message } = pod.status ?? {};
  if (isFinished(pod)) return { kind: 'pod', text: sentences(`It has finished, as ${phase}`, message) };
  if (pod.metadata?.deletionTimestamp) return { kind: 'pod', text: 'It is being deleted.' };
  if (pod.spec?.nodeName) return undefined;
  const why = conditionsOf(pod).find(({ type }) => type === 'PodScheduled')?.message;
  return { kind: 'pod', text: sentences('It is not on a node yet', why) };
}

function explainPresent(subject: Subject): Finding[] {
  const { pod } = subject;
  const isInitializing = !isTrue(pod, 'Initialized');
  const lasting = new Set(countingTowardsReady(pod));
  const isDone = ({ name }: V1Container): boolean => subject.statusOf(name)?.state?.terminated?.exitCode === 0;
  const init = pod.spec?.initContainers?.find((container) => !lasting.has(container) && !isDone(container));
  const containers = [...lasting].flatMap((container): Finding[] => {
    const state = subject.statusOf(container.name)?.state;
    if (state?.running) return explainKubeletsProbes(subject, container);
    return state?.waiting?.reason === 'PodInitializing' && isInitializing
      ? []
      : [explainNotRunning(subject, container)];
  });
  const waits = isInitializing && pod.spec?.initContainers?.length;
  return [
    ...(waits ? [{ kind: 'pod', text: 'Its containers wait for its init containers and sidecars.' } as const] : []),
    ...containers,
    ...(init && isInitializing ? [explainNotRunning(subject, init, 'Init container')] : []),
    ...explainOwnProbes(subject),
    ...explainOtherGates(subject),
  ];
}

function explainNotRunning(subject: Subject, { name }: V1Container, title = 'Container'): Finding {
  const { waiting } = subject.statusOf(name)?.state ?? {};
  const cause = tidied([waiting?.reason, waiting?.message].filter(Boolean).join(': '));
  // Only an Event tells of a missing volume, or of a network that cannot be set up.
  const warning =
    waiting &&
    !waiting.message &&
    subject.events.find(({ source, isWarning, container }) => source === 'kubelet' && isWarning && !container);
  return {
    kind: 'container',
    container: name,
    text: sentences(
      `${title} ${name} ${describeState(subject, name)}${cause && `: ${cause}`}`,
      warning && `Kubelet warned ${subject.ago(warning.at)}: ${tidied(warning.message)}`,
    ),
  };
}

function describeState(subject: Subject, container: string): string {
  const { waiting, running, terminated } = subject.statusOf(container)?.state ?? {};
  if (running) return 'has not finished';
  if (terminated) return terminated.exitCode === 0 ? 'has ended' : 'has failed';
  if (waiting) return 'is not running';
  return `has not been started by node ${subject.pod.spec?.nodeName ?? ''}`;
}

function explainOtherGates({ pod }: Subject): Finding[] {
  const conditions = new Map(conditionsOf(pod).map((condition) => [condition.type, condition]));
  const gates = new Set(pod.spec?.readinessGates?.map(({ conditionType }) => conditionType));
  return [...gates].flatMap((gate): Finding[] => {
    const { status = 'not set', message } = conditions.get(gate) ?? {};
    if (gate.startsWith(PREFIX) || status === 'True') return [];
    const text = `The gate ${gate}, which is not nsprobe's, is ${status}${message ? `: ${message}` : ''}`;
    return [{ kind: 'gate', probe: gate, text: sentences(text) }];
  });
}

function countingTowardsReady({ spec }: V1Pod): V1Container[] {
  return [...longRunningContainers(spec), ...(spec?.initContainers?.filter(isRelay) ?? [])];
}

function isHeldBack(subject: Subject): boolean {
  const { pod } = subject;
  const trues = new Set(conditionsOf(pod).flatMap(({ type, status }) => (status === 'True' ? [type] : [])));
  const gates = pod.spec?.readinessGates ?? [];
  return (
    gates.some(({ conditionType }) => !trues.has(conditionType)) ||
    countingTowardsReady(pod).some(({ name }) => !subject.statusOf(name)?.ready)
  );
}
