import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { Cadence } from '../../../src/agent/cadence.js';
import { Scheduler } from '../../../src/agent/scheduler.js';

describe('a cadence', () => {
  it('begins at the end of the delay, settles on the half second at a fixed rate, and skips the ticks that it missed', () => {
    const cadence = new Cadence(1000, 2050, 0);
    const dueAfter = (now: number) => {
      cadence.begin(now);
      return cadence.dueAt;
    };
    expect(cadence.dueAt).toBe(2100);
    expect([dueAfter(2130), dueAfter(3590), dueAfter(9700)]).toEqual([3500, 4500, 10_500]);
  });

  it('keeps a fractional period exactly', () => {
    const cadence = new Cadence(250, 100, 0);
    cadence.begin(100);
    cadence.begin(400);
    expect(cadence.dueAt).toBe(600);
  });

  it('fits extra attempts between ticks, for two minutes', () => {
    const cadence = new Cadence(10_000, 0, 0);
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

describe('the scheduler', () => {
  let stalledMs = 0;
  beforeEach(() => {
    stalledMs = 0;
    vi.useFakeTimers({ now: 0, toFake: ['setTimeout', 'clearTimeout', 'Date'] });
    vi.spyOn(performance, 'now').mockImplementation(() => Date.now() + stalledMs);
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });

  it('gathers tasks on the grid, never early, and forgets cancelled ones', () => {
    const scheduler = new Scheduler(() => undefined);
    const ran: number[] = [];
    const task = () => () => void ran.push(Math.floor(performance.now() / 100));
    for (const at of [110, 190, 200, 201, 2 ** 40]) scheduler.schedule(task(), at);
    const cancelled = task();
    scheduler.schedule(cancelled, 150);
    scheduler.cancel(cancelled);
    vi.advanceTimersByTime(1000);
    expect(ran).toEqual([2, 2, 2, 3]);
    expect(scheduler.lostMs(performance.now())).toBe(0);
  });

  it('knows of a stall before its own timer has fired, reports it once, and runs what fell due', () => {
    const [onStall, task] = [vi.fn(), vi.fn()];
    const scheduler = new Scheduler(onStall);
    scheduler.schedule(task, 2000);
    vi.advanceTimersByTime(50);
    stalledMs = 5000;
    expect(scheduler.lostMs(performance.now())).toBe(4950);
    vi.advanceTimersByTime(1000);
    expect(scheduler.lostMs(performance.now())).toBeCloseTo(5000, -1);
    expect([onStall.mock.calls.length, task.mock.calls.length]).toEqual([1, 1]);
  });
});
