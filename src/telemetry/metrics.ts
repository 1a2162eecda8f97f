import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { type History, RESTART_CAUSES } from '../supervision/types.js';
import { AGENT_ERROR_CAUSES, type AgentErrorCause } from '../util/agent-error.js';
import { FAILURE_CAUSES, type FailureCause } from '../util/failure-causes.js';
import { VERSION } from '../util/version.js';
import { registerProcessMetrics } from './process-metrics.js';

export type AttemptResult = 'successful' | 'failed' | 'error';
const WRITE_RESULTS = ['success', 'error', 'gone'] as const;

export interface ProbeSample {
  readonly labels: { readonly namespace: string; readonly pod: string; readonly probe: string };
  readonly condition: { readonly status: string; readonly reason: string } | undefined;
  readonly counts: Readonly<Record<AttemptResult, number>>;
  /** What its attempts have taken in all. */
  readonly seconds: number;
  /** The share of its timeout that its slowest recent pass took. */
  readonly timeoutRatio: number | undefined;
  readonly invalid: boolean;
  readonly shadowOf: { readonly container: string; readonly type: string } | undefined;
  readonly disagrees: boolean;
  readonly blamesNetwork: boolean;
}

/** One that is suspended, or else refused for the memory that it would take. */
export interface UnprobedPod {
  readonly namespace: string;
  readonly isSuspended: boolean;
}

export interface LiveState {
  readonly restarts: History['restarts'];
  probes(): readonly ProbeSample[];
  unprobed(): readonly UnprobedPod[];
  helpers(): number;
  pendingWrites(): number;
}

/** Series that name a pod or a namespace are built from live state at each scrape, so none outlives its pod. */
export class Metrics {
  readonly #registry = new Registry();
  readonly #stopsByNamespace = new Map<string, number>();

  readonly #status = this.#gauge('probe_status', "1 if the probe's condition is True, else 0.", [
    'namespace',
    'pod',
    'probe',
    'reason',
  ]);
  readonly #attempts = this.#counter('probe_total', 'Attempts, by result.', ['namespace', 'pod', 'probe', 'result']);
  readonly #seconds = this.#counter('probe_seconds_total', 'Time that attempts took.', ['namespace', 'pod', 'probe']);
  readonly #timeoutRatio = this.#gauge(
    'probe_timeout_ratio',
    "The slowest recent pass, as a share of the probe's timeout.",
    ['namespace', 'pod', 'probe'],
  );
  readonly #failures = this.#counter('probe_failures_total', 'Failed attempts, by cause.', ['cause', 'shadow']);
  readonly #unreachable = this.#gauge('unreachable_pods', 'Pods that pass inside, and fail for kubelet.', [
    'namespace',
  ]);
  readonly #invalid = this.#gauge('invalid_probes', 'Probes that cannot run as they are written.', ['namespace']);
  readonly #stops = this.#counter('container_stops_total', 'Containers stopped by liveness probes.', ['namespace']);
  readonly #shadowStatus = this.#gauge('shadow_status', "1 if the shadow's condition is True, else 0.", [
    'namespace',
    'pod',
    'probe',
    'reason',
  ]);
  readonly #disagreement = this.#gauge('shadow_disagreement', '1 if nsprobe and kubelet differ on readiness, else 0.', [
    'namespace',
    'pod',
    'container',
  ]);
  readonly #suspended = this.#gauge('suspended_pods', "Pods not probed, as they were blamed for an agent's end.", [
    'namespace',
  ]);
  readonly #refused = this.#gauge('refused_pods', 'Pods not probed, for the memory that they would take.', [
    'namespace',
  ]);
  readonly #errors = this.#counter('agent_errors_total', "The agent's own errors.", ['cause']);
  readonly #writes = this.#counter('condition_writes_total', 'Patches of pod conditions.', ['result']);
  readonly #pending = this.#gauge('pending_writes', 'Pods whose conditions wait to be written.');
  readonly #helpers = this.#gauge('helpers', 'Helper processes.');
  readonly #contact = this.#gauge('watch_last_contact_timestamp_seconds', 'When the pod watch last brought data.');
  readonly #duration = new Histogram({
    name: 'nsprobe_probe_duration_seconds',
    help: 'How long attempts took, failures included.',
    labelNames: ['handler', 'result'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
    registers: [this.#registry],
  });
  readonly #lag = new Histogram({
    name: 'nsprobe_schedule_lag_seconds',
    help: 'How long after they were due scheduled attempts began.',
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 10],
    registers: [this.#registry],
  });

  readonly #live: LiveState;

  constructor(live: LiveState) {
    this.#live = live;
    // A counter that first appears at 1 shows no increase.
    for (const cause of AGENT_ERROR_CAUSES) this.#errors.inc({ cause }, 0);
    for (const cause of FAILURE_CAUSES) for (const isShadow of [false, true]) this.countFailure(cause, isShadow, 0);
    for (const result of WRITE_RESULTS) this.#writes.inc({ result }, 0);
    const restarts = this.#counter('agent_restarts_total', 'Agents of this pod that ended abruptly.', ['cause']);
    for (const cause of RESTART_CAUSES) restarts.inc({ cause }, live.restarts[cause] ?? 0);
    const build = this.#gauge('build_info', 'The versions of nsprobe and Node.js.', ['version', 'node_version']);
    build.set({ version: VERSION, node_version: process.versions.node }, 1);
    registerProcessMetrics(this.#registry);
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  observeAttempt(handler: string, result: AttemptResult, seconds: number): void {
    this.#duration.observe({ handler, result }, seconds);
  }

  observeLag(seconds: number): void {
    this.#lag.observe(seconds);
  }

  countError(cause: AgentErrorCause): void {
    this.#errors.inc({ cause });
  }

  countFailure(cause: FailureCause, isShadow: boolean, count = 1): void {
    this.#failures.inc({ cause, shadow: String(isShadow) }, count);
  }

  countWrite(result: (typeof WRITE_RESULTS)[number]): void {
    this.#writes.inc({ result });
  }

  countStop(namespace: string): void {
    this.#stopsByNamespace.set(namespace, (this.#stopsByNamespace.get(namespace) ?? 0) + 1);
  }

  markWatchContact(): void {
    this.#contact.setToCurrentTime();
  }

  render(): Promise<string> {
    for (const metric of [this.#status, this.#attempts, this.#seconds, this.#invalid, this.#stops]) metric.reset();
    const samples = this.#live.probes();
    this.#setShadows(samples);
    this.#setUnreachable(samples.filter(({ shadowOf }) => shadowOf));
    this.#timeoutRatio.reset();
    for (const { labels, timeoutRatio } of samples) {
      if (timeoutRatio !== undefined) this.#timeoutRatio.set(labels, timeoutRatio);
    }
    const namespaces = new Set<string>();
    for (const { labels, condition, counts, seconds, invalid } of samples.filter(({ shadowOf }) => !shadowOf)) {
      if (condition) this.#status.set({ ...labels, reason: condition.reason }, Number(condition.status === 'True'));
      for (const [result, count] of Object.entries(counts)) this.#attempts.inc({ ...labels, result }, count);
      this.#seconds.inc(labels, seconds);
      this.#invalid.inc({ namespace: labels.namespace }, Number(invalid));
      namespaces.add(labels.namespace);
    }
    for (const namespace of this.#stopsByNamespace.keys()) {
      if (!namespaces.has(namespace)) this.#stopsByNamespace.delete(namespace);
    }
    for (const namespace of namespaces) this.#stops.inc({ namespace }, this.#stopsByNamespace.get(namespace) ?? 0);
    this.#setUnprobed(namespaces);
    this.#pending.set(this.#live.pendingWrites());
    this.#helpers.set(this.#live.helpers());
    return this.#registry.metrics();
  }

  #setUnprobed(probedNamespaces: ReadonlySet<string>): void {
    for (const gauge of [this.#suspended, this.#refused]) {
      gauge.reset();
      for (const namespace of probedNamespaces) gauge.set({ namespace }, 0);
    }
    for (const { namespace, isSuspended } of this.#live.unprobed()) {
      (isSuspended ? this.#suspended : this.#refused).inc({ namespace });
    }
  }

  /** Shadows have series of their own, so that no alert on the others sees them. */
  #setShadows(samples: readonly ProbeSample[]): void {
    this.#shadowStatus.reset();
    this.#disagreement.reset();
    for (const { labels, condition, shadowOf, disagrees } of samples) {
      if (!shadowOf || shadowOf.type === 'startup' || !condition) continue;
      this.#shadowStatus.set({ ...labels, reason: condition.reason }, Number(condition.status === 'True'));
      if (shadowOf.type !== 'readiness') continue;
      const { namespace, pod } = labels;
      this.#disagreement.set({ namespace, pod, container: shadowOf.container }, Number(disagrees));
    }
  }

  #setUnreachable(shadows: readonly ProbeSample[]): void {
    const podsByNamespace = new Map<string, Set<string>>();
    for (const { labels, blamesNetwork } of shadows) {
      const pods = podsByNamespace.get(labels.namespace) ?? new Set();
      podsByNamespace.set(labels.namespace, blamesNetwork ? pods.add(labels.pod) : pods);
    }
    this.#unreachable.reset();
    for (const [namespace, pods] of podsByNamespace) this.#unreachable.set({ namespace }, pods.size);
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ name: `nsprobe_${name}`, help, labelNames, registers: [this.#registry] });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `nsprobe_${name}`, help, labelNames, registers: [this.#registry] });
  }
}
