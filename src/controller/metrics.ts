import { Counter, Gauge, Registry } from 'prom-client';
import { registerProcessMetrics } from '../telemetry/process-metrics.js';
import type { Decision } from './rules.js';
import { WRITE_RESULTS, type WriteResult } from './writer.js';

export interface ControllerState {
  /** The last one that was made. */
  decision(): Decision | undefined;
  isWatching(): boolean;
}

/** No series names a pod or a namespace, so the port needs no NetworkPolicy. */
export class ControllerMetrics {
  readonly #state: ControllerState;
  readonly #registry = new Registry();
  readonly #unverified = this.#gauge('unverified_pods', 'Pods that nothing is checking.', ['node']);
  readonly #missing = this.#gauge('agent_missing', '1 for a Ready node that has gated pods and no agent.', ['node']);
  readonly #outage = this.#gauge('controller_outage', '1 while too many nodes lack an agent to take pods out.');
  readonly #watching = this.#gauge('controller_watching', '1 while it follows both pods and nodes, else 0.');
  readonly #pending = this.#gauge('controller_pending_writes', 'Pods whose conditions wait to be written.');
  readonly #writes = new Counter({
    name: 'nsprobe_controller_writes_total',
    help: 'Patches of pod conditions.',
    labelNames: ['result'],
    registers: [this.#registry],
  });

  constructor(state: ControllerState) {
    this.#state = state;
    // A counter that first appears at 1 shows no increase.
    for (const result of WRITE_RESULTS) this.#writes.inc({ result }, 0);
    registerProcessMetrics(this.#registry);
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  render(): Promise<string> {
    const decision = this.#state.decision();
    this.#unverified.reset();
    this.#missing.reset();
    for (const [node, count] of decision?.unverifiedPods ?? []) this.#unverified.set({ node }, count);
    for (const node of decision?.missingAgents ?? []) this.#missing.set({ node }, 1);
    this.#outage.set(Number(decision?.isOutage ?? false));
    this.#pending.set(decision?.writes.length ?? 0);
    this.#watching.set(Number(this.#state.isWatching()));
    return this.#registry.metrics();
  }

  countWrite(result: WriteResult): void {
    this.#writes.inc({ result });
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `nsprobe_${name}`, help, labelNames, registers: [this.#registry] });
  }
}
