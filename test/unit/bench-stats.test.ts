import { describe, expect, it } from 'vitest';
import { cpuMsPerProbe } from '../../bench/figures.js';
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
    ['a skipped one', [0, 1000, 3020, 4000], [0, 0, 20, 0, 1000]],
    ['one that is very late, which makes no other look late', [0, 1000, 2600, 3000, 4300], [0, 0, 600, 0, 300]],
  ])('finds the lateness of %s', (_, arrivals, expected) => {
    expect(lateness(arrivals, 1000)).toEqual(expected);
  });

  it('takes off the idle cost and divides by the probes that arrived, not those due', () => {
    expect(cpuMsPerProbe(1.5, 10, 500, 0.1)).toBe(1);
  });
});
