import type { Probe } from './types.js';

/** The longest that a prober can take to reach a verdict that needs `threshold` attempts in a row. */
export function timeToChangeMs(
  { periodSeconds, timeoutSeconds }: Pick<Probe, 'periodSeconds' | 'timeoutSeconds'>,
  threshold: number,
): number {
  return (1 + threshold) * Math.max(periodSeconds, timeoutSeconds) * 1000;
}
