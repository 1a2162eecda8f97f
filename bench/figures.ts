import { type Spread, spread } from './stats.js';

/** What one whole run measured, by names such as `http.ratio`. A scenario that did not run adds none. */
export type Figures = Record<string, number>;

export function named(prefix: string, figures: Figures): Figures {
  return Object.fromEntries(Object.entries(figures).map(([name, value]) => [`${prefix}.${name}`, value]));
}

export function acrossRuns(runs: readonly Figures[], name: string): Spread | undefined {
  const values = runs.flatMap((run) => run[name] ?? []);
  return values.length > 0 ? spread(values) : undefined;
}

/** `idleCores` is the share of a core that would have been used with no probes. */
export function cpuMsPerProbe(cpuSeconds: number, seconds: number, probes: number, idleCores = 0): number {
  if (probes === 0) throw new Error('no probe was made in a whole measurement');
  return ((cpuSeconds - idleCores * seconds) * 1000) / probes;
}
