// What kubelet's own probes are doing to a running container, and what their shadows add.
import type { V1Container, V1Probe } from '@kubernetes/client-node';
import {
  BLAME_SLOW_ANSWERS,
  BLAME_THE_ANSWER,
  BLAME_THE_COMMAND,
  BLAME_THE_NETWORK,
} from '../../conditions/explanations.js';
import { type Condition, timeOf } from '../../conditions/types.js';
import { restartPolicyOf } from '../../pod/ending.js';
import { timeToChangeMs } from '../../spec/time-to-change.js';
import type { Probe } from '../../spec/types.js';
import { conditionsOf } from '../shared/cluster-pods.js';
import { type Finding, type KubeletsFailure, lines, sentences, type Subject } from './subject.js';

/** For a verdict to reach the API server. */
const REPORT_MS = 5000;
/** Kubelet renews the Events of a pod that has many only every five minutes. */
const EVENT_GAP_MS = 330_000;
const TIMED_OUT = /deadline exceeded|timeout|timed out/i;
const REFUSED = /connection refused/i;
const NO_SHADOW = "For the cause, have this namespace shadowed: the chart's shadow.namespaces does that";

interface Case {
  readonly container: V1Container;
  readonly type: Probe['type'];
  readonly probe: V1Probe;
  readonly startedAt: number;
  /** Kubelet's latest, which may be of an earlier container. */
  readonly failure: KubeletsFailure | undefined;
  readonly shadow: Condition | undefined;
}

export function explainKubeletsProbes(subject: Subject, container: V1Container): Finding[] {
  const { name, startupProbe, readinessProbe, livenessProbe } = container;
  const { started, ready, state } = subject.statusOf(name) ?? {};
  const startedAt = timeOf(state?.running?.startedAt);
  const caseOf = (type: Probe['type'], probe: V1Probe): Case => {
    // A startup probe's condition, if it has one, is about an earlier container.
    const shadow = type === 'startup' ? undefined : subject.conditionAt(subject.shadowKeyOf(name, type));
    return { container, type, probe, startedAt, failure: subject.kubeletsFailure(name, type), shadow };
  };
  if (startupProbe && !started) return [explain(subject, caseOf('startup', startupProbe))];

  const findings: Finding[] = [];
  if (!ready && readinessProbe) findings.push(explain(subject, caseOf('readiness', readinessProbe)));
  if (!ready && !readinessProbe) {
    findings.push({
      kind: 'container',
      container: name,
      text: `Kubelet has not reported container ${name} ready yet.`,
    });
  }
  const liveness = livenessProbe && caseOf('liveness', livenessProbe);
  if (liveness && (hasJustFailed(subject, liveness) || liveness.shadow?.reason === 'ProbeFailed')) {
    findings.push(explain(subject, liveness));
  }
  return findings;
}

function hasJustFailed({ now }: Subject, { failure, probe, startedAt }: Case): boolean {
  if (!failure || failure.at < startedAt) return false;
  return now - failure.at < (failure.isError ? EVENT_GAP_MS : catchUpMs(probe));
}

function explain(subject: Subject, each: Case): Finding {
  const { container, type, probe, startedAt, failure } = each;
  const { initialDelaySeconds = 0, failureThreshold = 3, periodSeconds = 10 } = probe;
  const which = `Kubelet's ${type} probe of container ${container.name}`;
  const finding = { kind: 'kubelet-probe', container: container.name, probe: type } as const;
  if (subject.now < startedAt + initialDelaySeconds * 1000) {
    return { ...finding, text: `${which} waits out its initialDelaySeconds of ${initialDelaySeconds}.` };
  }
  if (failure?.isError) {
    const effect = 'Kubelet counts that as neither a pass nor a failure, so the probe checks nothing';
    return { ...finding, text: sentences(`${which} cannot be run: ${failure.detail}`, effect) };
  }
  const ending = restartPolicyOf(container, subject.pod) === 'Never' ? 'stops it for good' : 'restarts it';
  const text = lines(
    stateOf(subject, each, which),
    sentences(fromInside(subject, each)) || settingsBehind(subject, container, probe, failure),
    type !== 'readiness' && `Kubelet ${ending} after ${failureThreshold} failures in a row, ${periodSeconds} s apart.`,
  );
  return { ...finding, text };
}

function stateOf(subject: Subject, each: Case, which: string): string {
  const { type, failure } = each;
  if (failure && hasJustFailed(subject, each)) return sentences(`${which} is failing: ${failure.detail}`);
  return sentences(
    `${which} ${type === 'liveness' ? 'is likely to be failing' : 'is not passing'}`,
    failure && `The last failure that an Event tells of was ${subject.ago(failure.at)}: ${failure.detail}`,
  );
}

function fromInside(subject: Subject, each: Case): string | undefined {
  const { container, type, probe, startedAt, failure, shadow } = each;
  const key = subject.shadowKeyOf(container.name, type) ?? '';
  const eventOf = (reason: string, start: string): string | undefined =>
    subject.events
      .find((event) => event.reason === reason && event.at >= startedAt && event.message.startsWith(start))
      ?.message.slice(start.length);
  if (type === 'startup') {
    const cause = eventOf('ProbeExplained', `${key}: kubelet's startup probe of container ${container.name} fails: `);
    return cause && `From inside the pod, nsprobe found that ${cause}`;
  }
  if (shadow?.reason === 'ProbeFailed' || shadow?.reason === 'Starting') {
    return `From inside the pod, nsprobe last got: ${shadow.message}`;
  }
  if (shadow?.reason !== 'ProbeSucceeded') return undefined;

  const unreadySince = conditionsOf(subject.pod).find((found) => found.type === 'ContainersReady')?.lastTransitionTime;
  const since = Math.max(timeOf(shadow.lastTransitionTime), timeOf(unreadySince) || 0, startedAt);
  // A liveness probe that has failed once may have met a lapse that is too brief for the shadow's threshold.
  const hasLasted = type === 'readiness' && subject.now - since > catchUpMs(probe);
  if (!hasLasted) return 'From inside the pod it passes, so this may be a brief lapse';
  if (failure?.gotAnswer) return `But ${BLAME_THE_ANSWER}`;
  const isSlow = eventOf('ProbeNearTimeout', `${key}: `) !== undefined;
  return `But ${isSlow ? BLAME_SLOW_ANSWERS : probe.exec ? BLAME_THE_COMMAND : BLAME_THE_NETWORK}`;
}

/** With no shadow, nothing has looked at the node. So this gives the settings that bear on a failure, and no cause. */
export function settingsBehind(
  subject: Subject,
  container: V1Container,
  probe: V1Probe,
  failure: KubeletsFailure | undefined,
): string {
  if (!failure) return '';
  const advice = !subject.isKnownToNsprobe && !probe.exec && NO_SHADOW;
  if (REFUSED.test(failure.detail) && !probe.exec) {
    return sentences(
      "Kubelet connects to the pod's IP, so the app must listen on that port, and not on localhost alone",
      advice,
    );
  }
  if (!TIMED_OUT.test(failure.detail)) return '';
  const cpuLimit = container.resources?.limits?.cpu;
  const limit = cpuLimit === undefined ? '' : `, and the container's CPU limit is ${cpuLimit}`;
  return sentences(`Its timeout is ${probe.timeoutSeconds ?? 1} s${limit}`, advice);
}

/** The longest that kubelet or a shadow takes to change its verdict. */
export function catchUpMs({
  periodSeconds = 10,
  timeoutSeconds = 1,
  successThreshold = 1,
  failureThreshold = 3,
}: V1Probe): number {
  return timeToChangeMs({ periodSeconds, timeoutSeconds }, Math.max(successThreshold, failureThreshold)) + REPORT_MS;
}
