/** Repeated measurements of one figure. */
export interface Spread {
  median: number;
  min: number;
  max: number;
  values: number[];
}

/** Interpolates between neighbours. NaN if there are no values. */
export function quantile(values: readonly number[], q: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * q;
  const [below = NaN, above = NaN] = [sorted[Math.floor(position)], sorted[Math.ceil(position)]];
  return below + (above - below) * (position % 1);
}

export function spread(values: number[]): Spread {
  return { median: quantile(values, 0.5), min: Math.min(...values), max: Math.max(...values), values };
}

export const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

/**
 * How late each of one server's connections came, against the fixed-rate schedule that fits its most punctual one.
 * A delay that every connection shares cannot be seen from here. A skipped attempt shows in the count instead.
 */
export function lateness(arrivals: readonly number[], periodMs: number): number[] {
  let origin = Infinity;
  let tick = -1;
  const offsets = arrivals.map((time) => {
    tick = Math.max(tick + 1, Math.floor((time - origin) / periodMs));
    const offset = time - tick * periodMs;
    origin = Math.min(origin, offset);
    return offset;
  });
  return offsets.map((offset) => offset - origin);
}
