import { describe, expect, it } from 'vitest';
import { Cadence } from '../../../../src/agent/state/cadence.js';
import { probeWith } from '../../../support/agent/fixtures.js';

describe('a cadence', () => {
  it('begins at the end of the delay, settles on the half second at a fixed rate, and skips the ticks that it missed', () => {
    const cadence = new Cadence(probeWith({ periodSeconds: 1, initialDelaySeconds: 2 }), 50, 0);
    const dueAfter = (now: number) => {
      cadence.begin(now);
      return cadence.dueAt;
    };
    expect(cadence.dueAt).toBe(2100);
    expect([dueAfter(2130), dueAfter(3590), dueAfter(9700)]).toEqual([3500, 4500, 10_500]);
  });

  it('keeps a fractional period exactly', () => {
    const cadence = new Cadence(probeWith({ periodSeconds: 0.25 }), 100, 0);
    cadence.begin(100);
    cadence.begin(400);
    expect(cadence.dueAt).toBe(600);
  });

  it('fits extra attempts between ticks, for two minutes', () => {
    const cadence = new Cadence(probeWith(), 0, 0);
    cadence.begin(0);
    cadence.retryIn(1000, 2);
    expect(cadence.isTickDue(cadence.dueAt)).toBe(false);
    cadence.begin(1000);
    expect(cadence.dueAt).toBe(10_000);
    cadence.restartPeriod(1002);
    expect(cadence.dueAt).toBe(11_000);
    expect([cadence.isFastStart(119_999), cadence.isFastStart(120_000)]).toEqual([true, false]);
  });
});
