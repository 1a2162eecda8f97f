import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { planShadows, type ShadowOptions } from '../migrate/shadow.js';
import { annotationsOf } from '../pod/metadata.js';
import { planPod } from '../spec/plan.js';
import type { PlannedProbe, Probe } from '../spec/types.js';
import type { Clock } from '../util/clock.js';
import { TokenBucket } from '../util/token-bucket.js';

/** The CPU time that reading one pod's annotations may take, however often they are edited. */
const BURST_MS = 200;
const MS_PER_SECOND = 10;

export type NodePlanOptions = Omit<ShadowOptions, 'podIPs' | 'lastValid'>;

/** Keeps one pod's plan up to date with its annotations, at a bounded cost. */
export class PodPlanner {
  readonly #clock: Clock;
  readonly #options: NodePlanOptions;
  readonly #budget = new TokenBucket(BURST_MS, MS_PER_SECOND);
  #plan: readonly PlannedProbe[] = [];
  #plannedFor: { annotations: [string, string][]; podIPs: readonly string[] } | undefined;
  #restsUntil = -Infinity;
  #isBehind = false;

  constructor(clock: Clock, options: NodePlanOptions) {
    this.#clock = clock;
    this.#options = options;
  }

  /** When to ask again, if the last plan left an edit unread. */
  get catchUpAt(): number | undefined {
    return this.#isBehind ? this.#restsUntil : undefined;
  }

  /** The same object as before, unless an edit or a change of IPs was read. */
  planFor(pod: V1Pod, podIPs: readonly string[]): readonly PlannedProbe[] {
    const annotations = annotationsOf(pod);
    const hasNewIPs = !isDeepStrictEqual(podIPs, this.#plannedFor?.podIPs);
    const isEdited = !isDeepStrictEqual(annotations, this.#plannedFor?.annotations);
    this.#isBehind = isEdited && !hasNewIPs && this.#clock.now() < this.#restsUntil;
    if (this.#isBehind || !(isEdited || hasNewIPs)) return this.#plan;

    const lastValid = new Map<string, Probe>();
    for (const planned of this.#plan) if (planned.kind === 'runnable') lastValid.set(planned.key, planned.probe);
    const cpuBefore = this.#clock.cpuMs();
    const own = planPod(pod, { ...this.#options, lastValid, ...(podIPs.length > 0 && { podIPs }) });
    this.#plan = [...own, ...planShadows(pod, own, this.#options)];
    this.#plannedFor = { annotations, podIPs };

    this.#restsUntil = this.#budget.spend(this.#clock.cpuMs() - cpuBefore, this.#clock.now());
    return this.#plan;
  }
}
