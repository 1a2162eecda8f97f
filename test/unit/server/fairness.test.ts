import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { FairPool } from '../../../src/server/fair-pool.js';
import { FairTurns } from '../../../src/server/fair-turns.js';
import { FakeClock } from '../../support/fake-clock.js';

function sharingCpu() {
  const clock = new FakeClock();
  const turns = new FairTurns({ perSource: 25, total: 50 }, clock);
  const flood = (source: string, ms: number) => {
    const work = () => {
      clock.burnCpu(ms);
      turns.add(source, work);
    };
    turns.add(source, work);
  };
  const runUntil = async (time: number) => {
    while (clock.now() < time) await clock.advance(5);
  };
  /** How long one turn takes to come. */
  const waitOf = async (source: string) => {
    const asked = clock.now();
    let waited: number | undefined;
    turns.add(source, () => (waited = clock.now() - asked));
    await nextTurn();
    while (waited === undefined) await clock.advance(1);
    return waited;
  };
  return { clock, turns, flood, runUntil, waitOf };
}

it.each([
  { sources: 1, msPerSecond: 25 },
  { sources: 20, msPerSecond: 50 },
])('gives a flood from $sources addresses $msPerSecond ms a second', async ({ sources, msPerSecond }) => {
  const { clock, flood, runUntil } = sharingCpu();
  for (let index = 0; index < sources; index++) flood(`flood-${index}`, 2);
  await runUntil(20_000);
  // Each account begins with two seconds' worth.
  expect(clock.cpuMs()).toBeLessThanOrEqual(22 * msPerSecond + 2);
  expect(clock.cpuMs()).toBeGreaterThan(20 * msPerSecond);
});

it.each([2, 400])("does not make another address wait for the debt of a flood's %i ms turns", async (ms) => {
  const { flood, runUntil, waitOf } = sharingCpu();
  flood('flood', ms);
  await runUntil(500);
  expect(await waitOf('kubelet')).toBe(0);
});

it('serves another address beside a flood when the event loop is too slow for the flood to use its share', async () => {
  const { clock, turns, flood } = sharingCpu();
  for (let connection = 0; connection < 32; connection++) flood('flood', 0.1);
  let isServed = false;
  turns.add('kubelet', () => (isServed = true));
  for (let turn = 0; turn < 3; turn++) {
    clock.stall(100);
    await nextTurn();
  }
  expect(isServed).toBe(true);
});

it('takes from the address that holds the most when the pool is full, and from its own past its share', () => {
  const [pool, evicted] = [new FairPool({ perSource: 3, total: 5 }), [] as string[]];
  for (const name of ['a1', 'b1', 'b2', 'b3', 'b4', 'c1', 'd1', 'e1']) {
    pool.seize({ source: name[0]!, amount: 1, onEvicted: () => evicted.push(name) });
  }
  expect(evicted).toEqual(['b1', 'b2', 'b3']);
});
