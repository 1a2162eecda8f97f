import { isBlank } from './document.js';
import { EntryPlanner, type Pod } from './entry-planner.js';
import { LIMITS } from './limits.js';
import { isOurs, planPod, tooManyProbes } from './plan.js';
import type { AnnotationReader } from './reader.js';
import { type OwnProbe, type PlanOptions, probesIn, type Problem } from './types.js';
import { unsupportedPod } from './unsupported.js';

/** A pod's plan, to which probes are added one by one. The pod may be large, so it is read only once. */
export class GrowingPlan {
  readonly #pod: Pod;
  readonly #options: PlanOptions;
  readonly #reader: AnnotationReader;
  readonly #unsupported: Problem | undefined;
  #entries: readonly OwnProbe[];
  /** An invalid annotation takes a place too. */
  #placesTaken: number;

  constructor(pod: Pod, options: PlanOptions, reader: AnnotationReader) {
    this.#pod = pod;
    this.#options = options;
    this.#reader = reader;
    this.#unsupported = unsupportedPod(pod, options);
    this.#entries = planPod(pod, options, reader);
    const annotations = pod.metadata?.annotations ?? {};
    const isProbe = (key: string): boolean => isOurs(key) && !isBlank(annotations[key] ?? '');
    this.#placesTaken = Object.keys(annotations).filter(isProbe).length;
  }

  get entries(): readonly OwnProbe[] {
    return this.#entries;
  }

  /** The entry of a new annotation that comes after all the others, and so pushes none of them past a limit. */
  entryFor(key: string, text: string, isGated: boolean): OwnProbe {
    const pod = { metadata: { annotations: { [key]: text } }, spec: this.#pod.spec };
    const planner = new EntryPlanner(pod, new Set(isGated ? [key] : []), this.#options, this.#reader);
    if (this.#unsupported) return planner.invalid(key, this.#unsupported);
    if (this.#placesTaken >= LIMITS.probesPerPod) return planner.invalid(key, tooManyProbes(this.#placesTaken + 1));
    planner.reserve(probesIn(this.#entries));
    return planner.fromAnnotation(key);
  }

  /** It takes the place of a gate's entry, if that was waiting for it. */
  add(entry: OwnProbe): void {
    this.#entries = [...this.#entries.filter(({ key }) => key !== entry.key), entry];
    this.#placesTaken++;
  }
}
