import { expect, it } from 'vitest';
import { paced } from '../../../src/util/paced.js';

it('serves a crowd with one run, and a latecomer with a new one', async () => {
  let runs = 0;
  let late: Promise<number> | undefined;
  const ask: () => Promise<number> = paced(() => {
    late ??= ask();
    return Promise.resolve(++runs);
  }, 1);
  expect(await Promise.all([ask(), ask(), ask()])).toEqual([1, 1, 1]);
  expect(await late).toBe(2);
});

it('runs again after a failure', async () => {
  let runs = 0;
  const ask = paced(() => (++runs === 1 ? Promise.reject(new Error('once')) : Promise.resolve(runs)), 1);
  await expect(ask()).rejects.toThrow('once');
  expect(await ask()).toBe(2);
});
