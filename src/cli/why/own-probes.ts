// What the conditions and Events of nsprobe's own probes say.
import { splitMessage } from '../../conditions/last-stop.js';
import { type EventReason, readReason, type StoredReason } from '../../conditions/reasons.js';
import { timeOf } from '../../conditions/types.js';
import { shadowNamesOf } from '../../migrate/shadow.js';
import { isTrue } from '../../pod/metadata.js';
import { planPod } from '../../spec/plan.js';
import type { Problem } from '../../spec/types.js';
import { formatAge } from '../shared/print.js';
import { type ProbeState, probeStates } from '../status/states.js';
import { type Finding, lines, sentences, type Subject } from './subject.js';

const ASK = 'Ask whoever runs nsprobe';
/** A Warning is repeated every 30 minutes while it holds. */
const WARNING_LIFE_MS = 35 * 60_000;
/** Those that a True does not show. */
const WARNINGS: readonly string[] = [
  'ProbeNearTimeout',
  'WouldStop',
  'InvalidProbe',
  'Unsupported',
  'FailedPreStopHook',
  'ProbeDelayed',
  'ProbeRefused',
  'ProbeSuspended',
] satisfies EventReason[];

/** The state, and the next step where the message itself gives none. */
const WORDS: Record<StoredReason, readonly [state: string, advice?: string]> = {
  ProbeSucceeded: ['passes'],
  ProbeFailed: ['is failing'],
  Starting: ['has not passed yet'],
  ContainerNotRunning: ['waits for its container'],
  InvalidProbe: ['cannot run as it is written'],
  ProbeNotDefined: ['has no probe'],
  Unsupported: ['cannot be run in this pod'],
  NamespaceUnavailable: ['cannot be run', `${ASK} to run nsprobe doctor on that node`],
  Unverified: ['is Unverified'],
  Released: ['was let through without a check'],
  Unknown: ['was set by something other than nsprobe'],
};

export function explainOwnProbes(subject: Subject): Finding[] {
  const problems = problemsOf(subject);
  return probeStates(subject.pod).flatMap((state): Finding[] => {
    const problem = problems.get(state.probe);
    if (
      problem &&
      state.reason !== null &&
      !state.message?.includes(problem.message) &&
      state.reason !== problem.reason
    ) {
      const effect = 'Until that is fixed, the last valid probe goes on if the agent ran one, and stops no container';
      const text = lines(
        sentences(`The annotation ${state.probe} is at fault: ${problem.message}`, effect),
        judged(subject, state),
      );
      return [{ kind: 'probe', probe: state.probe, text }];
    }
    if (state.status === 'True' && state.reason === 'ProbeSucceeded') return [];
    const text =
      state.reason === null && state.status === 'Unknown' ? unjudged(subject, state) : judged(subject, state);
    return text === undefined ? [] : [{ kind: 'probe', probe: state.probe, text }];
  });
}

/** A verdict hides a broken edit, and its Event may have gone. */
function problemsOf({ pod }: Subject): Map<string, Problem | undefined> {
  const plan = planPod(pod, { unsupportedRuntimeClasses: [], canStopContainers: true });
  return new Map(plan.map(({ key, problem }) => [key, problem?.reason === 'Unsupported' ? undefined : problem]));
}

function judged(subject: Subject, state: ProbeState): string {
  const { probe, gated, status, reason, suspended, lastTransitionTime } = state;
  const [words, advice] = WORDS[readReason(reason ?? '')];
  const { message } = splitMessage(state.message ?? '');
  const age = formatAge(lastTransitionTime, subject.now);
  const isSuspended = suspended && `This is no fault that a probe has found in the app. ${ASK} about the suspension`;
  return sentences(
    `${gated ? 'The gate' : 'The probe'} ${probe} ${words}${message && `: ${message}`}`,
    gated &&
      (status === 'True'
        ? 'It still lets traffic in'
        : age
          ? `It has kept the pod unready for ${age}`
          : 'It keeps the pod unready'),
    advice,
    isSuspended,
  );
}

/** Undefined while the containers are reason enough. */
function unjudged({ pod }: Subject, { probe, gated, node }: ProbeState): string | undefined {
  if (!isTrue(pod, 'ContainersReady')) return undefined;
  return sentences(
    `${gated ? 'The gate' : 'The probe'} ${probe} has had no verdict yet${gated ? ', which keeps the pod unready' : ''}`,
    `If that outlasts its initialDelaySeconds, node ${node ?? ''} may have no working agent. ${ASK}`,
  );
}

/** The latest of each kind for each probe, but for what a condition says already. */
export function explainWarnings(subject: Subject): Finding[] {
  const messages = probeStates(subject.pod).map(({ message }) => splitMessage(message ?? '').message);
  for (const problem of problemsOf(subject).values()) if (problem) messages.push(problem.message);
  const shadows = shadowNamesOf(subject.pod);
  const told = new Set<string>();
  return subject.events.flatMap(({ source, reason, message, at }): Finding[] => {
    if (source !== 'nsprobe' || !WARNINGS.includes(reason) || subject.now - at > WARNING_LIFE_MS) return [];
    const [, probe, said = message] = /^(nsprobe\.io\/[^\s:]+): (.*)$/s.exec(message) ?? [];
    const kind = `${reason} ${probe ?? ''}`;
    const isNews = !told.has(kind) && !messages.some((each) => each.endsWith(said));
    told.add(kind);
    // A False of this reason that has since been replaced is over.
    const isOver = timeOf(subject.conditionAt(probe)?.lastProbeTime) > at && reason !== 'ProbeNearTimeout';
    if (!isNews || isOver) return [];
    const shadowed = shadows.get(probe ?? '');
    const about = shadowed ? `kubelet's ${shadowed.type} probe of container ${shadowed.container}` : probe;
    const text = sentences(`nsprobe warned ${subject.ago(at)}${about ? ` of ${about}` : ''}: ${said}`);
    return [{ kind: 'warning', ...(probe && { probe }), text }];
  });
}
