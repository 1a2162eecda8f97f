import { expect, it, vi } from 'vitest';
import { Scheduler } from '../../../src/agent/scheduler.js';
import { StallMeter } from '../../../src/agent/stall-meter.js';
import { FakeClock } from '../../support/fake-clock.js';

function scheduling() {
  const [clock, onStall] = [new FakeClock(), vi.fn()];
  const stalls = new StallMeter(clock, onStall);
  const scheduler = new Scheduler(clock, stalls);
  scheduler.start();
  return { clock, onStall, stalls, scheduler };
}

it('gathers tasks on the grid, never early, and forgets cancelled ones', async () => {
  const { clock, stalls, scheduler } = scheduling();
  const ran: number[] = [];
  const task = () => () => void ran.push(clock.now());
  for (const at of [110, 190, 200, 201, 2 ** 40, Infinity]) scheduler.schedule(task(), at);
  const cancelled = task();
  scheduler.schedule(cancelled, 150);
  scheduler.cancel(cancelled);
  await clock.advance(1000);
  expect(ran).toEqual([201, 201, 201, 301]);
  expect(stalls.totalMs()).toBe(0);
});

it('runs a crowd a few at a time, in order, and leaves out one that is cancelled while it waits', async () => {
  const { clock, scheduler } = scheduling();
  const turns: number[][] = [];
  let turn: number[] | undefined;
  const tasks = Array.from({ length: 41 }, (_, n) => () => {
    if (!turn) {
      turns.push((turn = []));
      clock.after(0, () => (turn = undefined));
    }
    turn.push(n);
    scheduler.cancel(tasks[40]!);
  });
  for (const task of tasks) scheduler.schedule(task, 100);
  await clock.advance(1000);
  expect(turns.map(({ length }) => length)).toEqual([16, 16, 8]);
  expect(turns.flat()).toEqual([...Array(40).keys()]);
});

it('keeps no task waiting past the next tick, however long each turn takes', async () => {
  const { clock, scheduler } = scheduling();
  const ran: number[] = [];
  for (let n = 0; n < 200; n++) scheduler.schedule(() => void ran.push(clock.now()), 100);
  const longTurn = () => {
    clock.burnCpu(60);
    if (ran.length < 200) clock.after(0, longTurn);
  };
  await clock.advance(1);
  clock.after(100, longTurn);
  await clock.advance(2000);
  expect([ran.length, ran[0], ran.at(-1)]).toEqual([200, 101, 221]);
});

it('knows of a stall before its own timer has fired, reports it once, and runs what fell due', async () => {
  const { clock, onStall, stalls, scheduler } = scheduling();
  const task = vi.fn();
  scheduler.schedule(task, 2000);
  await clock.advance(50);
  clock.stall(5000);
  expect(stalls.totalMs()).toBe(4950);
  await clock.advance(1000);
  expect(stalls.totalMs()).toBe(4950);
  expect([onStall.mock.calls, task.mock.calls.length]).toEqual([[[4950]], 1]);
});

it('counts as stalled a spell in which the agent is never idle, although each tick is on time', async () => {
  const { clock, onStall, stalls } = scheduling();
  await clock.advance(1);
  for (let turn = 0; turn < 100; turn++) {
    clock.burnCpu(10);
    await clock.advance(0);
  }
  expect(stalls.totalMs()).toBe(1000);
  expect(onStall).not.toHaveBeenCalled();
});
