import { expect, it } from 'vitest';
import { sleep } from '../../../src/util/clock.js';
import { Semaphore } from '../../../src/util/semaphore.js';
import { FakeClock } from '../../support/fake-clock.js';

it('runs two at a time, in order, past a failure and one that gave up waiting', async () => {
  const [clock, places, impatient] = [new FakeClock(), new Semaphore(2), new AbortController()];
  const began: string[] = [];
  const run = (name: string, signal?: AbortSignal) =>
    places.run(async () => {
      began.push(`${name} ${clock.now()}`);
      await sleep(clock, 10);
      if (name === 'a') throw new Error('failed');
    }, signal);
  const all = Promise.allSettled([run('a'), run('b'), run('c', impatient.signal), run('d'), run('e'), run('f')]);
  impatient.abort();
  await clock.advance(100);
  expect(began).toEqual(['a 0', 'b 0', 'd 10', 'e 10', 'f 20']);
  expect((await all).flatMap(({ status }, index) => (status === 'rejected' ? index : []))).toEqual([0, 2]);
});

it('gives a place back once, however often it is released', () => {
  const places = new Semaphore(1);
  const release = places.tryAcquire()!;
  release();
  release();
  expect([typeof places.tryAcquire(), places.tryAcquire()]).toEqual(['function', undefined]);
});
