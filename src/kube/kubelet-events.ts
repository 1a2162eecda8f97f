// What the words of kubelet's Events mean.
import type { CoreV1Event } from '@kubernetes/client-node';

const UNHEALTHY = /^(?:\(combined from similar events\): )?(liveness|readiness|startup) probe (failed|errored[^:]*):/i;
/** An HTTP status, or a gRPC health check's. */
const AN_ANSWER = /^(HTTP probe failed with statuscode|service unhealthy)/;

export interface Unhealthy {
  readonly type: string;
  /** It could not run the probe, and counts that as neither a pass nor a failure. */
  readonly isError: boolean;
  /** It reached the app. */
  readonly gotAnswer: boolean;
  readonly detail: string;
}

export function containerNamedIn({ involvedObject }: CoreV1Event): string | undefined {
  return /\{([a-z0-9-]{1,63})\}$/.exec(involvedObject.fieldPath ?? '')?.[1];
}

/** The type of the probe that the message of a Killing Event blames, if any. */
export function failedProbeIn(message: string): string | undefined {
  return /failed (liveness|startup) probe/.exec(message)?.[1];
}

/** Undefined unless it is the message of an Unhealthy Event. */
export function unhealthyIn(message: string): Unhealthy | undefined {
  const [start, type, verb] = UNHEALTHY.exec(message) ?? [];
  if (start === undefined || type === undefined) return undefined;
  const detail = message.slice(start.length).trim();
  return { type: type.toLowerCase(), isError: verb !== 'failed', gotAnswer: AN_ANSWER.test(detail), detail };
}
