import { describe, expect, it } from 'vitest';
import type { Condition } from '../../../src/conditions/types.js';
import { ConditionWriter } from '../../../src/kube/condition-writer.js';
import { WriteQueue } from '../../../src/kube/write-queue.js';
import { FakeClock } from '../../support/fake-clock.js';
import { FakeServer, refusal, STATUSES, timesOf, useLongestDelays } from '../../support/kube/fake-server.js';

useLongestDelays();

const KEY = 'nsprobe.io/ready';
const CORRECT_EVERY_MS = 5000;
const TIMES = { lastProbeTime: null, lastTransitionTime: null };
const conditionWith = (message: string): Condition => ({
  type: KEY,
  status: 'False',
  reason: 'ProbeFailed',
  message,
  ...TIMES,
});
const patchOf = (change: object) => ({ metadata: { uid: 'u' }, status: { conditions: [change] } });

function setUp(jsonLength = 5000) {
  const clock = new FakeClock();
  const server = new FakeServer(clock);
  const results: string[] = [];
  const context = {
    client: server,
    queue: new WriteQueue(clock),
    clock,
    jsonLength: () => jsonLength,
    onWrite: (is: string) => results.push(is),
  };
  const writer = new ConditionWriter({ namespace: 'shop', name: 'web', uid: 'u' }, context);
  const sync = () => {
    writer.sync();
    return clock.advance(0);
  };
  const want = (reason?: string) => {
    writer.want(KEY, reason ? conditionWith(reason) : undefined, CORRECT_EVERY_MS);
    return sync();
  };
  const observe = (version: number, reason?: string) => {
    writer.observe(reason ? [conditionWith(reason)] : [], String(version));
    return sync();
  };
  let version = 100;
  const store = (call = server.last) => call.end({ metadata: { resourceVersion: String(version++) } });
  return { clock, server, writer, results, want, observe, store };
}

it('writes only what differs, and is settled only once that has been answered', async () => {
  const { clock, server, writer, want, observe, store } = setUp();
  await observe(50, 'A');
  await want('A');
  expect([server.calls, writer.isSettled]).toEqual([[], true]);
  writer.want(KEY, conditionWith('B'), CORRECT_EVERY_MS);
  expect(writer.isSettled).toBe(false);
  await want('B');
  await observe(100, 'B');
  expect(writer.isSettled).toBe(false);
  store();
  await clock.advance(0);
  expect(writer.isSettled).toBe(true);
  await want(undefined);
  expect(server.calls.map(({ body }) => body)).toEqual([
    patchOf(conditionWith('B')),
    patchOf({ type: KEY, $patch: 'delete' }),
  ]);
});

it('does not take a watch that lags its own write for another writer', async () => {
  const { server, want, observe, store } = setUp();
  server.onCall = store;
  await want('A');
  await observe(99);
  expect(server.calls).toHaveLength(1);
});

it('believes a list whose versions went back', async () => {
  const { server, writer, want, observe, store } = setUp();
  server.onCall = store;
  await want('A');
  writer.forgetVersion();
  await observe(7);
  expect(server.calls).toHaveLength(2);
});

it("corrects another writer's change at once, and then at the given rate", async () => {
  const { clock, server, want, observe, store } = setUp();
  server.onCall = store;
  await want('A');
  await observe(100, 'Other');
  await observe(101, 'Other');
  await clock.advance(20_000);
  expect(timesOf(server.calls)).toEqual([0, 0, CORRECT_EVERY_MS]);
});

it('gives a flapping pod a burst of writes, and then one a second', async () => {
  const { clock, server, want, store } = setUp();
  server.onCall = store;
  for (let flap = 0; flap < 20; flap++) await want(`Flap${flap}`);
  await clock.advance(5000);
  expect(timesOf(server.calls)).toEqual([...Array<number>(10).fill(0), 1000]);
  expect(server.last.body).toEqual(patchOf(conditionWith('Flap19')));
});

describe.for([
  { kib: 256, everyMs: 8000, retries: [0, 7000, 14_000] },
  { kib: 16_384, everyMs: 60_000, retries: [0, 59_000, 118_000] },
])('a pod of $kib KiB', ({ kib, everyMs, retries }) => {
  it('gets the whole burst, and then as few writes as its size calls for', async () => {
    const { clock, server, want, store } = setUp(kib * 1024);
    server.onCall = store;
    for (let flap = 0; flap < 20; flap++) await want(`Flap${flap}`);
    await clock.advance(120_000);
    expect(timesOf(server.calls)).toEqual([...Array<number>(10).fill(0), everyMs]);
  });

  it('gets no burst of retries', async () => {
    const { clock, server, want } = setUp(kib * 1024);
    server.onCall = (call) => call.fail(refusal(504));
    await want('A');
    await clock.advance(120_000);
    expect(timesOf(server.calls).slice(0, retries.length)).toEqual(retries);
  });
});

it.for(['podGone', 'namespaceGone', 'podRecreated'] as const)('stops for good at %s', async (name) => {
  const { clock, server, results, want } = setUp();
  server.onCall = (call) => call.fail(STATUSES[name]);
  await want('A');
  await want('B');
  await clock.advance(60_000);
  expect(results).toEqual(['gone']);
});

it.for([
  ['an unknown path', STATUSES.unknownPath],
  ["a proxy's 404", refusal(404, { message: 'pods "web" not found' })],
  ["a policy's refusal", refusal(422, { reason: 'Invalid', message: 'metadata.uid', details: { causes: [{}] } })],
] as const)('retries with the newest state after %s', async ([, error]) => {
  const { clock, server, results, want, store } = setUp();
  await want('A');
  server.last.fail(error);
  server.onCall = store;
  await want('B');
  await clock.advance(60_000);
  expect([results, server.last.body]).toEqual([['error', 'success'], patchOf(conditionWith('B'))]);
});

describe('a write with no answer', () => {
  it('is tried again every 7 s, and only the first is left open', async () => {
    const { clock, server, want } = setUp();
    await want('A');
    await clock.advance(21_000);
    expect(timesOf(server.calls)).toEqual([0, 7000, 14_000, 21_000]);
    expect(server.calls.map(({ aborted }) => aborted)).toEqual([false, true, true, false]);
  });

  it('is aborted once a newer one has landed', async () => {
    const { clock, server, writer, want, store } = setUp();
    await want('A');
    await want('B');
    server.onCall = store;
    await clock.advance(7000);
    expect([server.calls[0]!.aborted, server.last.body]).toEqual([true, patchOf(conditionWith('B'))]);
    expect(writer.isSettled).toBe(true);
  });

  it('is aborted when the writer closes', async () => {
    const { clock, server, writer, want } = setUp();
    await want('A');
    await clock.advance(7000);
    writer.close();
    await clock.advance(60_000);
    expect(server.calls.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  it('is not sent again if the watch shows that it landed', async () => {
    const { clock, server, writer, want, observe } = setUp();
    await want('A');
    await observe(100, 'A');
    await clock.advance(60_000);
    expect([server.calls.length, writer.isSettled]).toEqual([1, true]);
  });

  it('is undone when the old state is wanted again, since it may have landed', async () => {
    const { clock, server, want, observe } = setUp();
    await observe(50, 'A');
    await want('B');
    await want('A');
    await clock.advance(7000);
    expect(server.last.body).toEqual(patchOf(conditionWith('A')));
  });
});
