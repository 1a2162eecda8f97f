// What admission would do to a workload's next pod once its namespace has the label.
import type { V1Pod } from '@kubernetes/client-node';
import { isTakeoverMode, TAKEOVER_LABEL, wrongMode } from '../../migrate/takeover-label.js';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES } from '../../spec/plan.js';
import { withAnnotations } from '../../takeover/edits.js';
import { PLAN_KEY } from '../../takeover/plan-annotation.js';
import { type Moved, recordOf, type Stayed } from '../../takeover/record.js';
import { type Label, labelFor, takeOverPod } from '../../takeover/take-over.js';
import type { Answer, DryRuns } from './dry-run.js';
import { podLike } from './new-pods.js';
import type { Surroundings } from './surroundings.js';
import type { Workload } from './workloads.js';

const NO_WEBHOOK =
  "nsprobe's webhook gave no answer: it is off, out of the API server's reach, or older than this command";
const NO_RIGHT = 'you may not create pods, which a dry run needs, so no webhook or policy was asked';
const ASSUMED = "the webhook's settings could not be read, so what moves is worked out for the chart's default values";
/** These hold for many workloads alike, so they belong in the summary. */
export const SAID_ONCE = [NO_WEBHOOK, NO_RIGHT, ASSUMED];
const OVER_QUOTA = /^exceeded quota/;

export interface Forecast {
  /** As it would be stored. */
  readonly pod: V1Pod;
  readonly label: Label['value'];
  readonly moved: readonly Moved[];
  readonly stayed: readonly Stayed[];
  /** Why the pod would be refused, where it is not today. */
  readonly refusal?: string | undefined;
  readonly notes: readonly string[];
  readonly unchecked: readonly string[];
}

type Admission = Omit<Forecast, 'label' | 'notes'>;

export class Forecaster {
  readonly #dryRuns: DryRuns;
  readonly #label: Label['value'];
  readonly #surroundings: Surroundings;

  constructor(dryRuns: DryRuns, label: Label['value'], surroundings: Surroundings) {
    this.#dryRuns = dryRuns;
    this.#label = label;
    this.#surroundings = surroundings;
  }

  async forecast({ namespace, pod }: Workload): Promise<Forecast> {
    const own = pod.metadata?.labels?.[TAKEOVER_LABEL];
    const label = labelFor(pod, this.#label);
    const notes = own === undefined ? [] : [describeOwnLabel(own)];
    const untouched = { pod, label: this.#label, moved: [], stayed: [], notes, unchecked: [] };
    if (!label) return untouched;
    if (this.#surroundings.exemptNamespaces.has(namespace)) {
      return { ...untouched, notes: ['the webhook is never called for this namespace'] };
    }
    return { ...(await this.#ask(namespace, pod, label)), label: label.value, notes };
  }

  async #ask(namespace: string, pod: V1Pod, label: Label): Promise<Admission> {
    const answer = await this.#dryRuns.create(namespace, withAnnotations(pod, { [PLAN_KEY]: label.value }));
    if (answer.kind === 'forbidden') return this.#workOut(pod, label, NO_RIGHT);
    if (answer.kind === 'refused') return this.#afterRefusal(namespace, pod, label, answer.why);

    const record = recordOf(answer.pod);
    if (record) return { pod: answer.pod, moved: record.moved, stayed: record.stayed, unchecked: [] };
    const admission = this.#workOut(answer.pod, label, NO_WEBHOOK);
    // A pod with no room for a record gets none from the webhook either.
    if (!recordOf(admission.pod)) return { ...admission, unchecked: [] };
    if (admission.moved.length + admission.stayed.length === 0) return admission;
    // The other webhooks have had their say. The policies are now asked about the pod as it would be.
    const verdict = await this.#dryRuns.create(namespace, podLike(admission.pod));
    return { ...admission, refusal: verdict.kind === 'refused' ? verdict.why : undefined };
  }

  /** A refusal is the takeover's doing only if the pod gets further without one. */
  async #afterRefusal(namespace: string, pod: V1Pod, label: Label, why: string): Promise<Admission> {
    const labels = { ...pod.metadata?.labels, [TAKEOVER_LABEL]: 'disabled' };
    const today = await this.#dryRuns.create(namespace, { ...pod, metadata: { ...pod.metadata, labels } });
    // A quota is checked last, so a pod that only a full one refuses has passed every policy.
    if (today.kind !== 'admitted' && (!isOverQuota(today) || OVER_QUOTA.test(why))) {
      return this.#workOut(pod, label, `a new pod is refused without a takeover too: ${why}`);
    }
    const admission = this.#workOut(today.kind === 'admitted' ? today.pod : pod, label);
    // A pod with no probes is not changed, so only the annotation that asks for a plan can have been refused.
    const isChanged = admission.moved.length + admission.stayed.length > 0;
    return isChanged ? { ...admission, refusal: why } : admission;
  }

  /** By the webhook's own code, for when it has not answered. */
  #workOut(pod: V1Pod, label: Label, ...unchecked: string[]): Admission {
    const { webhook, agentsHaveLiveness: canStopContainers } = this.#surroundings;
    const plan = { canStopContainers, unsupportedRuntimeClasses: DEFAULT_UNSUPPORTED_RUNTIME_CLASSES };
    return {
      ...takeOverPod(pod, label, webhook ?? { plan, exec: false }),
      unchecked: webhook ? unchecked : [...unchecked, ASSUMED],
    };
  }
}

function describeOwnLabel(value: string): string {
  return isTakeoverMode(value)
    ? `its own label, ${value}, overrides the namespace's`
    : `its own label ${TAKEOVER_LABEL} ${wrongMode(value)}`;
}

function isOverQuota(answer: Answer): boolean {
  return answer.kind === 'refused' && OVER_QUOTA.test(answer.why);
}
