import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { missingFamily } from './address.js';
import { attemptBudget } from './attempt-budget.js';
import { guessIntent, lacksStartupType } from './intent.js';
import type { AnnotationReader } from './reader.js';
import { filesOutOfReach, relayOf } from './relay.js';
import type { InvalidProbe, OwnProbe, PlanOptions, Probe, Problem, RunnableProbe } from './types.js';
import { unsupportedStop } from './unsupported.js';

export type Pod = Pick<V1Pod, 'metadata' | 'spec'>;

/** Makes the entries of one pod's plan. Each probe that is to run is taken from the pod's budget of attempts. */
export class EntryPlanner {
  readonly #pod: Pod;
  readonly #gates: ReadonlySet<string>;
  readonly #options: PlanOptions;
  readonly #reader: AnnotationReader;
  readonly #refusalOf = attemptBudget();

  constructor(pod: Pod, gates: ReadonlySet<string>, options: PlanOptions, reader: AnnotationReader) {
    this.#pod = pod;
    this.#gates = gates;
    this.#options = options;
    this.#reader = reader;
  }

  /** Takes probes that are planned already from the budget. */
  reserve(probes: readonly Probe[]): void {
    for (const probe of probes) this.#refusalOf(probe);
  }

  fromAnnotation(key: string): OwnProbe {
    const text = this.#textOf(key);
    const parsed = this.#reader.parse(text);
    if ('problem' in parsed) {
      return this.lastValid(key, parsed.problem) ?? this.invalid(key, parsed.problem, this.#reader.intentOf(text));
    }
    const { probe } = parsed;
    const cannotStop = unsupportedStop(probe, this.#containerStoppedBy(probe), this.#pod.spec, this.#options);
    // A startup probe has a gate to open and other probes to let go, so it runs even if it can stop nothing.
    if (cannotStop && probe.type !== 'startup') return this.invalid(key, cannotStop, probe);
    const relay = probe.secretsIn !== undefined && this.#options.sandboxes ? relayOf(this.#pod.spec) : undefined;
    const refusal = (relay && filesOutOfReach(probe, relay, this.#reader.containers)) ?? this.#refusalOf(probe);
    if (refusal) return this.lastValid(key, refusal) ?? this.invalid(key, refusal, probe);
    return this.#runnable(key, probe, cannotStop);
  }

  /** The probe that ran under this key before, if there was one and it still fits the pod. */
  lastValid(key: string, problem: Problem): RunnableProbe | undefined {
    const last = this.#options.lastValid?.get(key);
    const fits = last && !missingFamily(last.ipFamily, this.#options.podIPs) && !this.#refusalOf(last);
    return fits ? this.#runnable(key, last, problem) : undefined;
  }

  /** It does not parse the annotation. */
  invalid(key: string, problem: Problem, parsed?: Partial<Pick<Probe, 'type' | 'containers'>>): InvalidProbe {
    const intent = guessIntent(key, this.#textOf(key), this.#reader.containers, parsed);
    return { kind: 'invalid', key, gated: this.#gates.has(key), problem, intent };
  }

  #runnable(key: string, probe: Probe, problem: Problem | undefined): RunnableProbe {
    const stopped = problem ? undefined : this.#containerStoppedBy(probe);
    const httpHook = stopped && this.#reader.httpHookOf(stopped);
    const entry: RunnableProbe = { kind: 'runnable', key, gated: this.#gates.has(key), probe, problem, httpHook };
    const mayBeStartup = probe.type === 'readiness' && lacksStartupType(key, this.#textOf(key));
    return mayBeStartup ? { ...entry, mayBeStartup } : entry;
  }

  #containerStoppedBy({ type, containers }: Probe): V1Container | undefined {
    return type === 'readiness' ? undefined : this.#reader.containers.named(containers[0]);
  }

  #textOf(key: string): string {
    return this.#pod.metadata?.annotations?.[key] ?? '';
  }
}
