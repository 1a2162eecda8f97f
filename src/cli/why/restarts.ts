// Why a container last ended. A condition holds that for good; kubelet's Events, for an hour.
import { constants } from 'node:os';
import type { V1Container, V1ContainerStateTerminated } from '@kubernetes/client-node';
import { timeOf } from '../../conditions/types.js';
import { failedProbeIn } from '../../kube/kubelet-events.js';
import { refOf } from '../../pod/metadata.js';
import { bareId } from '../../pod/view.js';
import { catchUpMs, settingsBehind } from './kubelet-probes.js';
import { type Finding, lines, type SeenEvent, sentences, type StoredStop, type Subject, tidied } from './subject.js';

/** A shell, and a runtime, give this plus the number of the signal that ended a process. */
const SIGNAL_BASE = 128;
const STOPPING_PROBES = ['liveness', 'startup'] as const;
/** How a shadow's own failure begins, such as `httpGet 10.0.0.2:80: `. */
const AN_ATTEMPT = /^\w+ \S+:\d+: /;

export function explainRestart(subject: Subject, container: V1Container): Finding | undefined {
  const { name } = container;
  const { restartCount = 0, state, lastState } = subject.statusOf(name) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  const stops = subject.stops.filter((stop) => stop.container === name).sort((a, b) => b.at - a.at);
  const endedId = bareId(ended?.containerID);
  const stop = stops.find(({ id }) => endedId?.startsWith(id));
  if (restartCount === 0 && !stop && (!ended || hasDoneItsWork(container, ended))) return undefined;

  const [other] = stop ? [] : stops;
  const earlier = ended ? 'At an earlier end' : 'At the last that nsprobe knows of';
  const text = lines(
    sentences(`Container ${name} ${historyOf(restartCount, ended && subject.ago(timeOf(ended.finishedAt)))}`),
    ended && causeOf(subject, container, ended, stop),
    sentences(other && `${earlier}, ${subject.ago(other.at)}, ${told(other)}`),
  );
  return { kind: 'restart', container: name, ...(stop && { probe: stop.key }), text };
}

/** A native sidecar ends for good only because its pod does. */
function hasDoneItsWork({ restartPolicy }: V1Container, { exitCode }: V1ContainerStateTerminated): boolean {
  return exitCode === 0 || (restartPolicy === 'Always' && exitCode > SIGNAL_BASE);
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
  if (stop && stop.by !== 'unknown') {
    const addsNothing = stop.by === 'nsprobe' || AN_ATTEMPT.test(stop.cause);
    const failure = addsNothing ? undefined : subject.kubeletsFailure(container.name, stop.type);
    return sentences(stored, failure && `Kubelet's own words, ${subject.ago(failure.at)}: ${failure.detail}`);
  }
  if (ended.reason === 'OOMKilled') {
    const limit = container.resources?.limits?.memory;
    return sentences(
      `The kernel killed it for want of memory${limit === undefined ? '' : `, with a limit of ${limit}`}`,
    );
  }
  return lines(fromEvents(subject, container, ended) || exitOf(subject, container, ended), sentences(stored));
}

function told({ by, type, key, cause }: StoredStop): string {
  if (by === 'nsprobe') return `nsprobe stopped it for the ${type} probe ${key}: ${cause}`;
  if (by === 'kubelet') return `kubelet stopped it for its ${type} probe: ${cause}`;
  return `it was failing its ${type} probe: ${cause}`;
}

function killingsOf({ events }: Subject, { name }: V1Container): SeenEvent[] {
  return events.filter(
    ({ source, reason, container }) => source === 'kubelet' && reason === 'Killing' && container === name,
  );
}

function fromEvents(subject: Subject, container: V1Container, ended: V1ContainerStateTerminated): string {
  // A stop in the second in which it started was that of the one before it.
  const [from, to] = [timeOf(ended.startedAt) + 1000, timeOf(ended.finishedAt)];
  const killing = killingsOf(subject, container).find(({ at }) => at >= from && at <= to);
  if (!killing) return '';
  const named = failedProbeIn(killing.message);
  // Where the container is not to be restarted, the Event names no probe.
  const type = STOPPING_PROBES.find((each) => {
    const [probe, failure] = [container[`${each}Probe`], subject.kubeletsFailure(container.name, each)];
    return named
      ? each === named
      : probe && failure && !failure.isError && Math.abs(killing.at - failure.at) < catchUpMs(probe);
  });
  if (type) return forProbe(subject, container, type, `Kubelet stopped it ${named ? 'for' : 'after failures of'}`);
  if (killing.message === 'FailedPostStartHook') return 'Kubelet stopped it, since its postStart hook failed.';
  return killing.message.startsWith('Stopping container')
    ? 'Kubelet stopped it, along with its pod.'
    : sentences(`Kubelet stopped it: ${killing.message}`);
}

/** Kubelet counts repeats in one Event, so the failure that it tells of may be another container's. */
function forProbe(
  subject: Subject,
  container: V1Container,
  type: (typeof STOPPING_PROBES)[number],
  lead: string,
): string {
  const failure = subject.kubeletsFailure(container.name, type);
  return lines(
    sentences(
      `${lead} its ${type} probe`,
      failure && `That probe's last known failure, ${subject.ago(failure.at)}: ${failure.detail}`,
    ),
    settingsBehind(subject, container, container[`${type}Probe`] ?? {}, failure),
  );
}

function exitOf(subject: Subject, container: V1Container, ended: V1ContainerStateTerminated): string {
  const { exitCode, reason = 'Error', message } = ended;
  if (reason !== 'Error' && reason !== 'Completed') {
    const isToldAlready = message && subject.statusOf(container.name)?.state?.waiting?.message?.includes(message);
    return sentences(
      `The runtime gives the reason ${reason}${message && !isToldAlready ? `: ${tidied(message)}` : ''}`,
    );
  }
  const signal = Object.entries(constants.signals).find(([, number]) => number === exitCode - SIGNAL_BASE)?.[0];
  // An app that handles SIGTERM exits with 0.
  const mayBeAProbe = exitCode === 0 || signal === 'SIGTERM' || signal === 'SIGKILL';
  const { namespace, name } = refOf(subject.pod);
  const previous = subject.statusOf(container.name)?.state?.terminated ? '' : ' --previous';
  return lines(
    sentences(`It exited with code ${exitCode}${signal ? ` (${signal})` : ''}${message ? `: ${tidied(message)}` : ''}`),
    mayBeAProbe && unconfirmedStop(subject, container),
    sentences(`Its last output is in: kubectl logs -n ${namespace} ${name} -c ${container.name}${previous}`).replace(
      /\.$/,
      '',
    ),
  );
}

/** Kubelet drops the Events of a pod that has many. */
function unconfirmedStop(subject: Subject, container: V1Container): string {
  const [killing] = killingsOf(subject, container).filter(({ message }) => failedProbeIn(message));
  const type = STOPPING_PROBES.find((each) => each === failedProbeIn(killing?.message ?? ''));
  if (killing && type) {
    return forProbe(
      subject,
      container,
      type,
      `No Event tells of this end. But ${subject.ago(killing.at)}, kubelet stopped it for`,
    );
  }
  return (container.livenessProbe ?? container.startupProbe)
    ? "A stop for one of kubelet's probes can end so, but no Event tells of one."
    : '';
}
