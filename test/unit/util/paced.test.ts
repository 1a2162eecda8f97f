import { expect, it } from 'vitest';
import { sleep } from '../../../src/util/clock.js';
import { paced } from '../../../src/util/paced.js';
import { FakeClock } from '../../support/fake-clock.js';

const REST = { factor: 10, mostMs: 500 };

it('serves a crowd with one run, and a latecomer with a new one', async () => {
  let runs = 0;
  let late: Promise<number> | undefined;
  const work = () => {
    late ??= ask();
    return Promise.resolve(++runs);
  };
  const ask: () => Promise<number> = paced(new FakeClock(), work, REST);
  expect(await Promise.all([ask(), ask(), ask()])).toEqual([1, 1, 1]);
  expect(await late).toBe(2);
});

it('runs again after a failure', async () => {
  let runs = 0;
  const ask = paced(
    new FakeClock(),
    () => (++runs === 1 ? Promise.reject(new Error('once')) : Promise.resolve(runs)),
    REST,
  );
  await expect(ask()).rejects.toThrow('once');
  expect(await ask()).toBe(2);
});

it.each([
  [10, [0, 110, 220]],
  [200, [0, 700, 1400]],
])('rests for ten times a run of %i ms, and half a second at most', async (runMs, starts) => {
  const clock = new FakeClock();
  const began: number[] = [];
  const ask = paced(clock, () => (began.push(clock.now()), sleep(clock, runMs)), REST);
  void ask().then(ask).then(ask);
  await clock.advance(5000);
  expect(began).toEqual(starts);
});
