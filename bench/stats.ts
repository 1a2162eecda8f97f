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

/** The median of each side's times, and nsprobe's over kubelet's. */
export function compared(times: Record<'nsprobe' | 'kubelet', number[]>): Record<string, number> {
  const [nsprobe, kubelet] = [quantile(times.nsprobe, 0.5), quantile(times.kubelet, 0.5)];
  return { nsprobe, kubelet, ratio: nsprobe / kubelet };
}

/**
 * How late each of one server's connections came, against a fixed-rate schedule. Within a period, the ticks are taken
 * to fall at the end of the longest stretch in which no connection ever came. A tick that got none counts as a whole
 * period late. A delay that every connection shares cannot be seen from here.
 */
export function lateness(arrivals: readonly number[], periodMs: number): number[] {
  const phases = arrivals.map((time) => time % periodMs).sort((a, b) => a - b);
  const gaps = phases.map((phase, index) => phase - (phases[index - 1] ?? phases.at(-1)! - periodMs));
  const tickPhase = phases[gaps.indexOf(Math.max(...gaps))]!;
  const late = arrivals.map((time) => ((time % periodMs) - tickPhase + periodMs) % periodMs);
  const ticks = Math.round((arrivals.at(-1)! - late.at(-1)! - (arrivals[0]! - late[0]!)) / periodMs) + 1;
  return [...late, ...Array<number>(Math.max(ticks - arrivals.length, 0) || 0).fill(periodMs)];
}
