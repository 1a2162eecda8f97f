import type { AgentErrorCause } from '../pod-transport.js';
import type { WriterContext } from '../kube/condition-writer.js';
import type { PodRef } from '../kube/conditions.js';
import type { EventRecorder } from '../kube/events.js';
import type { Scanner } from '../transport/scanner.js';
import type { PlanOptions } from '../spec/types.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { TokenBucket } from '../token-bucket.js';
import type { Scheduler } from './scheduler.js';
import type { Stopper } from '../runtime/stopper.js';

/** What all of a node's pods share. */
export interface Services {
  readonly scheduler: Scheduler;
  readonly scanner: Scanner;
  readonly writes: WriterContext;
  readonly events: EventRecorder;
  readonly stopper: Stopper | undefined;
  readonly extraAttempts: TokenBucket;
  readonly planOptions: Pick<PlanOptions, 'unsupportedRuntimeClasses' | 'canStopContainers'>;
  readonly metrics: Metrics;
  readonly log: Logger;
  /** Counts and logs the agent's own trouble. An AgentError's cause comes before `cause`. */
  reportError(cause: AgentErrorCause, error: unknown, pod?: PodRef): void;
}
