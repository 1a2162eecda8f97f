import { KEPT_FIRST, LIMITS } from './limits.js';
import { problem } from './problem.js';
import type { Probe, Problem } from './types.js';

/** Returns a function that takes probes, one after another, into the pod's budget of attempts, or says why not. */
export function attemptBudget(): (probe: Probe) => Problem | undefined {
  let rate = 0;
  return (probe) => {
    const total = rate + (probe.ipFamily === 'Both' ? 2 : 1) / probe.periodSeconds;
    // The margin is for rounding: fifteen probes every 0.3 s make exactly 50.
    if (total > LIMITS.attemptsPerSecond + 1e-9) return tooFast(total);
    rate = total;
    return undefined;
  };
}

function tooFast(total: number): Problem {
  return problem(
    'InvalidProbe',
    `periodSeconds: with this probe the pod would make ${Math.ceil(total * 10) / 10} attempts a second, and may ` +
      `make ${LIMITS.attemptsPerSecond} (ipFamily: Both counts twice; ${KEPT_FIRST}): lengthen a period`,
  );
}
