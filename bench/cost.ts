import type { Window } from './fleet.js';
import { quantile, type Spread, spread, sum } from './stats.js';

export interface Cost {
  cpuMsPerProbe: Spread;
  /** Probes that the servers saw, as a share of those due. */
  delivered: number;
  /** The share of one core that was taken off as idle cost. */
  idleCores: number;
  windows: Window[];
}

export function idleCores(windows: Window[]): number {
  return quantile(
    windows.map(({ cpuSeconds, seconds }) => cpuSeconds / seconds),
    0.5,
  );
}

export function cost(windows: Window[], duePerSecond: number, idle = 0): Cost {
  if (windows.some(({ probes }) => probes === 0)) throw new Error('the servers saw no probe in a whole measurement');
  return {
    cpuMsPerProbe: spread(
      windows.map(({ cpuSeconds, seconds, probes }) => ((cpuSeconds - idle * seconds) * 1000) / probes),
    ),
    delivered: sum(windows.map(({ probes }) => probes)) / sum(windows.map(({ seconds }) => seconds * duePerSecond)),
    idleCores: idle,
    windows,
  };
}
