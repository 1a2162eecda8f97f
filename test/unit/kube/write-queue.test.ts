import { expect, it } from 'vitest';
import { WriteQueue } from '../../../src/kube/write-queue.js';
import { FakeClock } from '../../support/fake-clock.js';
import { FakeServer, refusal, retryAfter, timesOf, useLongestDelays } from '../../support/kube/fake-server.js';

useLongestDelays();

function setUp() {
  const clock = new FakeClock();
  const server = new FakeServer(clock);
  const queue = new WriteQueue(clock);
  const add = (name: string, dueAt = 0) => {
    const item = { noRetryBefore: 0, flush: () => server.request<undefined>('PATCH', name) };
    queue.add(item, dueAt);
    return item;
  };
  const addMany = (count: number) => Array.from({ length: count }, (_, index) => add(`pod-${index}`));
  const timesFor = (name: string) => timesOf(server.calls.filter(({ path }) => path === name));
  return { clock, server, queue, add, addMany, timesFor };
}

it('runs eight writes at once, and a stuck one gives up its place after half a second', async () => {
  const { clock, server, addMany } = setUp();
  addMany(10);
  await clock.advance(100);
  server.last.end();
  await clock.advance(1000);
  expect(timesOf(server.calls)).toEqual([0, 0, 0, 0, 0, 0, 0, 0, 100, 500]);
});

it("runs one pod's writes one at a time", async () => {
  const { clock, server, queue, add } = setUp();
  const item = add('web', 50);
  await clock.advance(100);
  queue.add(item, 0);
  await clock.advance(2000);
  server.onCall = (call) => call.end();
  server.last.end();
  await clock.advance(2000);
  expect([timesOf(server.calls), queue.size, clock.pendingTimers]).toEqual([[50, 2100], 0, 0]);
});

it('backs off to 4 s, and forgets a write that is removed', async () => {
  const { clock, server, queue, add } = setUp();
  server.onCall = (call) => call.fail(refusal(500));
  const item = add('web');
  await clock.advance(12_000);
  queue.remove(item);
  expect([timesOf(server.calls), clock.pendingTimers]).toEqual([[0, 500, 1000, 2000, 4000, 8000, 12_000], 0]);
});

it('retries twice a second for the whole node, and lands everything within 4 s of a recovery', async () => {
  const { clock, server, queue, addMany } = setUp();
  server.onCall = (call) => call.fail(refusal(500));
  addMany(100);
  await clock.advance(60_000);
  expect(timesOf(server.calls.slice(100))).toEqual(Array.from({ length: 120 }, (_, index) => 500 * (index + 1)));
  server.onCall = (call) => call.end();
  await clock.advance(4000);
  expect(queue.size).toBe(0);
});

it.for([3, 32, 300])('waits out a Retry-After of %d s from the answer, whatever else happens', async (seconds) => {
  const { clock, server, queue, add, timesFor } = setUp();
  const item = add('web');
  await clock.advance(2000);
  server.last.fail(retryAfter(seconds));
  server.onCall = (call) => call.end();
  await clock.advance(1);
  add('other');
  queue.add(item, 0);
  await clock.advance(400_000);
  expect([timesFor('web'), timesFor('other')]).toEqual([[0, 2000 + seconds * 1000], [2001]]);
});

it("makes other pods' retries share a Retry-After, for 32 s at most", async () => {
  const { clock, server, add, timesFor } = setUp();
  server.onCall = (call) => call.fail(call.path === 'web' ? retryAfter(300) : refusal(500));
  add('web');
  add('other');
  await clock.advance(32_000);
  expect(timesFor('other')).toEqual([0, 32_000]);
});
