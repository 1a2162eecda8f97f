// Why a container last ended. A condition holds that for good; kubelet's Events, for an hour.
import { constants } from 'node:os';
import type { V1Container, V1ContainerStateTerminated } from '@kubernetes/client-node';
import { failedProbeIn } from '../../kube/kubelet-stops.js';
import { type Finding, lines, sentences, type StoredStop, type Subject, timeOf } from './subject.js';

/** A shell, and a runtime, give this plus the number of the signal that ended a process. */
const SIGNAL_BASE = 128;

export function explainRestart(subject: Subject, container: V1Container): Finding | undefined {
  const { name } = container;
  const { restartCount = 0, state, lastState } = subject.statusOf(name) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  const stops = subject.stops.filter((stop) => stop.container === name).sort((a, b) => b.at - a.at);
  const endedId = ended?.containerID?.replace(/^.*:\/\//, '');
  const stop = stops.find(({ id }) => endedId?.startsWith(id));
  const hasCompleted = state?.terminated?.exitCode === 0 && !stop;
  if (restartCount === 0 && (!ended || hasCompleted)) return undefined;

  const [other] = stop ? [] : stops;
  const earlier = ended ? 'At an earlier end' : 'At the last that nsprobe knows of';
  const text = lines(
    sentences(`Container ${name} ${historyOf(restartCount, ended && subject.ago(timeOf(ended.finishedAt)))}`),
    ended && causeOf(subject, container, ended, stop),
    sentences(other && `${earlier}, ${subject.ago(other.at)}, ${told(other)}`),
  );
  return { kind: 'restart', container: name, ...(stop && { probe: stop.key }), text };
}

function historyOf(restarts: number, endedAgo: string | undefined): string {
  if (restarts === 0) return `ended ${endedAgo ?? ''}`;
  const restarted = `has been restarted ${restarts === 1 ? 'once' : `${restarts} times`}`;
  return endedAgo ? `${restarted}, and last ended ${endedAgo}` : restarted;
}

function causeOf(
  subject: Subject,
  container: V1Container,
  ended: V1ContainerStateTerminated,
  stop: StoredStop | undefined,
): string {
  const stored = stop && told(stop).replace(/^(kubelet|it) /, (word) => (word === 'it ' ? 'It ' : 'Kubelet '));
  if (stored && stop.by !== 'unknown') return sentences(stored);
  if (ended.reason === 'OOMKilled') {
    const limit = container.resources?.limits?.memory;
    return sentences(
      `The kernel killed it for want of memory${limit === undefined ? '' : `, with a limit of ${limit}`}`,
    );
  }
  return lines(sentences(fromEvents(subject, container.name, ended)) || exitOf(container, ended), sentences(stored));
}

function told({ by, type, key, cause }: StoredStop): string {
  if (by === 'nsprobe') return `nsprobe stopped it for the ${type} probe ${key}: ${cause}`;
  if (by === 'kubelet') return `kubelet stopped it for its ${type} probe: ${cause}`;
  return `it was failing its ${type} probe: ${cause}`;
}

function fromEvents(subject: Subject, name: string, ended: V1ContainerStateTerminated): string | undefined {
  // A stop in the second in which it started was that of the one before it.
  const [from, to] = [timeOf(ended.startedAt) + 1000, timeOf(ended.finishedAt)];
  const killing = subject.events.find(
    ({ source, reason, container, at }) =>
      source === 'kubelet' && reason === 'Killing' && container === name && at >= from && at <= to,
  );
  if (!killing) return undefined;
  const type = failedProbeIn(killing.message);
  if (type === undefined) return `Kubelet stopped it: ${killing.message}`;
  // Kubelet counts repeats in one Event, whose time is then that of a later container's failure.
  const failure = subject.kubeletsFailure(name, type, from, to) ?? subject.kubeletsFailure(name, type, from);
  if (!failure) return `Kubelet stopped it for its ${type} probe`;
  return `Kubelet stopped it for its ${type} probe${failure.at > to ? ', which has since failed with' : ''}: ${failure.message}`;
}

function exitOf({ livenessProbe, startupProbe }: V1Container, ended: V1ContainerStateTerminated): string {
  const { exitCode, reason = 'Error', message } = ended;
  if (reason !== 'Error' && reason !== 'Completed')
    return sentences(`Its end was ${[reason, message].filter(Boolean).join(': ')}`);
  const signal = Object.entries(constants.signals).find(([, number]) => number === exitCode - SIGNAL_BASE)?.[0];
  // An app that handles SIGTERM exits with 0.
  const mayBeAProbe =
    (livenessProbe ?? startupProbe) && (exitCode === 0 || signal === 'SIGTERM' || signal === 'SIGKILL');
  return sentences(
    `It exited with code ${exitCode}${signal ? ` (${signal})` : ''}`,
    mayBeAProbe ? "A stop for one of kubelet's probes can end so, but no Event tells of one" : undefined,
    'kubectl logs --previous has its last output',
  );
}
