import type { Cost, Measured } from './cost.js';

/** The smaller pod's scale. A cost that follows the square of the size then grows eight times too fast. */
export const SMALL_SCALE = 1 / 8;

/** How much more each byte may cost in the larger pod. Time has more room, since caches and collections change it. */
const ALLOWED: Cost = { cpuMs: 3, allocatedKiB: 2, keptKiB: 2 };
/** Less than this is lost in the noise of measuring. */
const FLOOR: Cost = { cpuMs: 2, allocatedKiB: 256, keptKiB: 256 };

const MEASURES = Object.keys(ALLOWED) as (keyof Cost)[];

export interface Pair {
  readonly small: Measured;
  readonly large: Measured;
}

/** 1 if the cost follows the size. */
export function growthOf({ small, large }: Pair, measure: keyof Cost): number {
  return large[measure] / Math.max(small[measure], FLOOR[measure]) / (large.inputKiB / small.inputKiB);
}

export function excessIn(pair: Pair): string[] {
  const both = (key: keyof Measured) => `${pair.small[key].toFixed()} to ${pair.large[key].toFixed()}`;
  return MEASURES.filter((measure) => growthOf(pair, measure) > ALLOWED[measure]).map(
    (measure) => `${measure} grew from ${both(measure)}, while the input grew from ${both('inputKiB')} KiB`,
  );
}

/** Noise and compiling only ever add to a cost, so the least of several is the truest. */
export function leastOf(a: Measured, b: Measured): Measured {
  return { ...a, ...Object.fromEntries(MEASURES.map((measure) => [measure, Math.min(a[measure], b[measure])])) };
}
