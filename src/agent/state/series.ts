import type { FollowedContainers } from '../../pod/followed-containers.js';
import type { PodView } from '../../pod/view.js';
import type { Probe } from '../../spec/types.js';
import type { AgentError } from '../../util/agent-error.js';
import type { Instant } from '../../util/clock.js';
import type { Notice } from './announcer.js';
import type { Cadence } from './cadence.js';
import type { Outcome, ProbeTarget } from './types.js';
import type { Unchecked } from './unchecked-timer.js';

/** A container that has just exited is missing from /proc a moment before its status says so. */
const NAMESPACE_PATIENCE_MS = 5000;

export interface InFlight {
  readonly began: Instant;
  readonly isScheduled: boolean;
  /** Kubelet was ending or had frozen the container for some of the time. */
  wasInterrupted: boolean;
}

/** The attempts of one version of a probe on one set of containers. A change to either begins a new series. */
export class Series {
  /** When to settle a stale True, which waits for no delay and no startup probe. */
  settleAt: number;
  /** When the last attempt ended. The next is not late before then. */
  idleSince: number;
  inFlight: InFlight | undefined;
  /** Unset before the first attempt. */
  verdictDueAt: number | undefined;
  isVerdictOverdue = false;
  latest: Outcome | undefined;
  diagnosis: { readonly address: string; readonly text: string; readonly at: number } | undefined;
  /** When attempts began to find no way into the pod's namespace. */
  #noNamespaceSince: number | undefined;

  constructor(
    readonly target: ProbeTarget,
    /** Replaced by each version of the pod that begins no new series. */
    public followed: FollowedContainers,
    readonly cadence: Cadence,
    now: number,
  ) {
    this.settleAt = this.idleSince = now;
  }

  /** Every pod that ends loses its namespace, so that is an error only once it has lasted. */
  get hasLostNamespace(): boolean {
    return this.#noNamespaceSince !== undefined && this.idleSince - this.#noNamespaceSince >= NAMESPACE_PATIENCE_MS;
  }

  /** What the attempts show to be wrong with the probe, and not with the app. */
  get problem(): Notice | undefined {
    const { latest } = this;
    if (latest?.result === 'misconfigured') return { reason: latest.reason, message: latest.message };
    if (latest?.result === 'passed' && latest.warning) return { reason: 'InvalidProbe', message: latest.warning };
    if (latest?.result !== 'agent-error' || !this.hasLostNamespace) return undefined;
    return { reason: 'NamespaceUnavailable', message: cannotProbe(latest.error) };
  }

  /** What is behind the latest attempt's refusal or timeout, if that is known. */
  get latestCause(): string | undefined {
    if (this.latest?.result !== 'failed') return undefined;
    return this.latest.refusal ? this.diagnosis?.text : this.latest.timeout?.cause;
  }

  /** Undefined while the attempts are bringing verdicts. */
  unchecked(now: number): Unchecked | undefined {
    const { latest, inFlight } = this;
    if (!this.followed.started) return { why: 'it waits for a startup probe to pass', since: now };
    if (latest?.result === 'agent-error') return { why: cannotProbe(latest.error), since: now };
    if (latest?.result === 'misconfigured') return { why: latest.message, since: now };
    if (!inFlight) return undefined;
    const why = "its attempt has not had its turn: the pod's probes cost more than its share of the agent";
    return { why, since: inFlight.began.monotonic + this.target.probe.timeoutSeconds * 1000 };
  }

  /** Ends the attempt in flight. Returns its outcome, with the latest diagnosis if it is a refusal at that address. */
  end(outcome: Outcome, now: number): Outcome {
    const hasNoNamespace = outcome.result === 'agent-error' && outcome.error.cause === 'namespace';
    this.#noNamespaceSince = hasNoNamespace ? (this.#noNamespaceSince ?? now) : undefined;
    this.inFlight = undefined;
    this.idleSince = now;
    return (this.latest = this.#withDiagnosis(outcome, now));
  }

  #withDiagnosis(outcome: Outcome, now: number): Outcome {
    if (outcome.result !== 'failed' || !outcome.refusal) return outcome;
    const { address, diagnosis: text } = outcome.refusal;
    if (text !== undefined) this.diagnosis = { address, text, at: now };
    if (this.diagnosis?.address !== address || this.diagnosis.text === '') return outcome;
    return { ...outcome, message: `${outcome.message}; ${this.diagnosis.text}` };
  }
}

export function cannotProbe({ message }: AgentError): string {
  return `the agent cannot probe this pod: ${message}`;
}

export function targetOf(
  probe: Probe,
  { podIPs, containers: all }: PodView,
  { containers }: FollowedContainers,
): ProbeTarget {
  const secretsContainerId = containers.find(({ name }) => name === probe.secretsIn)?.id;
  const server = containers.length === 1 && !probe.isPortAnothers ? containers[0] : undefined;
  const containerName = all.length > 1 ? server?.name : undefined;
  return { probe, podIPs, secretsContainerId, containerId: server?.id, containerName };
}
