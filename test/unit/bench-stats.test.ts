import { describe, expect, it } from 'vitest';
import { cost } from '../../bench/cost.js';
import { lateness, quantile } from '../../bench/stats.js';

describe("the benchmark's arithmetic", () => {
  it('takes quantiles of unsorted values', () => {
    expect(quantile([10, 1, 2], 0.5)).toBe(2);
    expect(quantile([4, 1, 3, 2], 0.5)).toBe(2.5);
  });

  it.each([
    ['punctual attempts', [50, 1050, 2050], [0, 0, 0]],
    ['a late one', [0, 1300, 2000], [0, 300, 0]],
    ['a late first one', [400, 1000, 2000], [400, 0, 0]],
    ['a schedule that drifts', [0, 1010, 2020], [0, 10, 20]],
    ['a skipped one', [0, 1000, 3020, 4000], [0, 0, 20, 0]],
  ])('finds the lateness of %s', (_, arrivals, expected) => {
    expect(lateness(arrivals, 1000)).toEqual(expected);
  });

  it('takes off the idle cost and divides by the probes that arrived, not those due', () => {
    const result = cost([{ seconds: 10, cpuSeconds: 1.5, probes: 500 }], 100, 0.1);
    expect(result.cpuMsPerProbe.median).toBe(1);
    expect(result.delivered).toBe(0.5);
  });
});
