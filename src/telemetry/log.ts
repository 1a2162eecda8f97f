import { type Logger, pino } from 'pino';
import { AgentError, type AgentErrorCause } from '../util/agent-error.js';
import { messageOf } from '../util/errors.js';
import type { Metrics } from './metrics.js';

export type { Logger };

const THROTTLE_MS = 10_000;

export type Reporter<Cause> = (cause: Cause, error: unknown, pod?: { namespace: string; name: string }) => void;

export function createLogger(level: string, node?: string): Logger {
  return pino({
    level,
    base: { node },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}

/** Logs one error of each cause every 10 s, and the rest at debug level: one fault can hit every attempt. */
export function throttled(log: Logger): Reporter<string> {
  const causes = new Map<string, { until: number; suppressed: number }>();
  return (cause, error, pod) => {
    const fields = { cause, namespace: pod?.namespace, pod: pod?.name };
    const last = causes.get(cause);
    if (last && performance.now() < last.until) {
      last.suppressed++;
      log.debug(fields, '%s', messageOf(error));
      return;
    }
    causes.set(cause, { until: performance.now() + THROTTLE_MS, suppressed: 0 });
    const stack = cause === 'internal' && error instanceof Error ? error.stack : undefined;
    log.error({ ...fields, suppressed: last?.suppressed || undefined, stack }, '%s', messageOf(error));
  };
}

export function errorReporter(log: Logger, metrics: Metrics): Reporter<AgentErrorCause> {
  const logError = throttled(log);
  return (fallback, error, pod) => {
    const cause = error instanceof AgentError ? error.cause : fallback;
    metrics.countError(cause);
    logError(cause, error, pod);
  };
}
