import type { Usage } from '../../proc/usage.js';
import type { Clock } from '../../util/clock.js';
import type { PodAccess } from '../node-parts.js';
import type { PodShare } from '../shares/pod-share.js';
import type { AttemptRequest, ProbeTarget } from '../state/types.js';
import type { ProbeVerdict } from '../verdict.js';
import type { Finding } from './causes.js';
import { Investigation } from './investigation.js';

/** What a reading costs the agent, where that cannot be measured: its cgroup's files, and each thread's. */
const READING_CPU_MS = { base: 2, thread: 0.3, most: 22 };

/** Keeps an investigation for each of a pod's probes that is timing out, within the pod's share of CPU. */
export class Investigator {
  readonly #usage: PodAccess['usage'];
  readonly #share: PodShare;
  readonly #clock: Clock;
  readonly #open = new WeakMap<ProbeTarget, Investigation>();

  constructor(usage: PodAccess['usage'], share: PodShare, clock: Clock) {
    this.#usage = usage;
    this.#share = share;
    this.#clock = clock;
  }

  onAttemptBegan(request: AttemptRequest): void {
    this.#open.get(request.target)?.onAttemptBegan(isShown(request));
  }

  /** Gives the likely cause of a timeout, if there is one. Any other verdict ends the investigation. */
  onVerdict(request: AttemptRequest, verdict: ProbeVerdict): Promise<Finding | undefined> | undefined {
    const { target } = request;
    if (verdict.ok || verdict.kind !== 'timeout') {
      this.#open.delete(target);
      return undefined;
    }
    let investigation = this.#open.get(target);
    if (investigation?.symptom !== verdict.detail) {
      investigation = new Investigation(verdict.detail, () => this.#read(target), this.#clock);
      this.#open.set(target, investigation);
    }
    return investigation
      .onTimeout(verdict.acceptQueue, isShown(request))
      .then((found) => found && located(found, target));
  }

  async #read({ containerId }: ProbeTarget): Promise<Usage | undefined> {
    if (containerId === undefined || !this.#share.canSpareCpu(READING_CPU_MS.most)) return undefined;
    this.#share.addCpu(READING_CPU_MS.base);
    const usage = await this.#usage.read(containerId);
    this.#share.addCpu((usage?.threads.length ?? 0) * READING_CPU_MS.thread);
    return usage;
  }
}

/** A queue is the listener's, whichever container has that. */
function located(finding: Finding, { containerName }: ProbeTarget): Finding {
  if (containerName === undefined || finding.cause === 'accept_queue_full') return finding;
  return { ...finding, sentence: `in container ${containerName}, ${finding.sentence}` };
}

/** Kubelet may act on a shadow's probe at any of its failures. */
function isShown({ wantsDiagnosis, isShadow }: AttemptRequest): boolean {
  return wantsDiagnosis || isShadow === true;
}
