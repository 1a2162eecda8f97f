import type { CoreV1Event } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { EventRecorder } from '../../../src/kube/events.js';
import { FakeClock } from '../../support/fake-clock.js';
import {
  FakeServer,
  refusal,
  retryAfter,
  STATUSES,
  timesOf,
  useLongestDelays,
} from '../../support/kube/fake-server.js';

useLongestDelays();

const range = (count: number, from = 0) => Array.from({ length: count }, (_, index) => String(from + index));

function setUp() {
  const clock = new FakeClock();
  const server = new FakeServer(clock);
  const dropped: unknown[] = [];
  const events = new EventRecorder({
    client: server,
    source: { component: 'nsprobe', host: 'node' },
    clock,
    onDropped: (why) => dropped.push(why),
  });
  const record = (pod: string, message = '', essential = false) => {
    const [namespace, name] = pod.split('/') as [string, string];
    events.record({ namespace, name, uid: pod }, { type: 'Warning', reason: 'ProbeFailed', message, essential });
  };
  const sent = (pod: string) =>
    server.calls
      .map(({ body }) => body as CoreV1Event)
      .filter(({ involvedObject }) => involvedObject.uid === pod)
      .map(({ message }) => message);
  const answerAll = () => {
    server.onCall = (call) => call.end();
    for (const call of server.calls) call.end();
    return clock.advance(0);
  };
  return { clock, server, dropped, record, sent, answerAll };
}

it('sends the same Event on a retry, with the time at which it happened', async () => {
  const { clock, server, record } = setUp();
  record('shop/web', 'it failed', true);
  server.last.fail(refusal(500));
  await clock.advance(5000);
  const body = {
    type: 'Warning',
    reason: 'ProbeFailed',
    message: 'it failed',
    metadata: { name: 'web.19b76daa8000000' },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace: 'shop', name: 'web', uid: 'shop/web' },
    source: { component: 'nsprobe', host: 'node' },
    reportingComponent: 'nsprobe',
    reportingInstance: 'node',
    firstTimestamp: '2026-01-01T00:00:00Z',
    lastTimestamp: '2026-01-01T00:00:00Z',
    count: 1,
  };
  expect(server.calls.map((call) => call.body)).toEqual([body, body]);
});

it("keeps a namespace's Events in order behind one that hangs, and sends another's", async () => {
  const { record, sent, answerAll } = setUp();
  for (const message of range(3)) record('hung/web', message);
  record('free/web', 'free');
  expect([sent('hung/web'), sent('free/web')]).toEqual([['0'], ['free']]);
  await answerAll();
  expect(sent('hung/web')).toEqual(range(3));
});

it('has at most 32 in flight', async () => {
  const { clock, server, record } = setUp();
  for (const namespace of range(40)) record(`${namespace}/web`);
  expect(server.calls).toHaveLength(32);
  server.last.end();
  await clock.advance(0);
  expect(server.calls).toHaveLength(33);
});

describe('retries', () => {
  it('back off to 5 s, and end after ten tries', async () => {
    const { clock, server, dropped, record } = setUp();
    server.onCall = (call) => call.fail(refusal(500));
    record('shop/web');
    await clock.advance(100_000);
    expect(timesOf(server.calls)).toEqual([0, 500, 1500, 3500, 7500, 12_500, 17_500, 22_500, 27_500, 32_500]);
    expect(dropped).toHaveLength(1);
  });

  it('come twice a second for the whole node', async () => {
    const { clock, server, record } = setUp();
    server.onCall = (call) => call.fail(refusal(500));
    for (const namespace of range(20)) record(`${namespace}/web`);
    await clock.advance(2000);
    expect(timesOf(server.calls.slice(20))).toEqual([500, 1000, 1500, 2000]);
  });

  it('wait out each Retry-After from its answer, as does the next Event after the last', async () => {
    const { clock, server, record } = setUp();
    server.onCall = (call) => clock.after(1000, () => call.fail(retryAfter(32)));
    record('shop/web');
    record('shop/web');
    await clock.advance(330_000);
    expect(timesOf(server.calls)).toEqual(range(11).map((tries) => Number(tries) * 33_000));
  });

  it.for([
    ['an earlier try landed', STATUSES.eventExists, 0],
    ['the namespace is gone', STATUSES.namespaceGone, 0],
    ['the namespace is terminating', STATUSES.namespaceTerminating, 0],
    ['it is forbidden', refusal(403, { reason: 'Forbidden', message: 'being terminated' }), 1],
    ['the path is unknown', STATUSES.unknownPath, 1],
  ] as const)('are not made if %s', async ([, error, losses]) => {
    const { clock, server, dropped, record } = setUp();
    record('shop/web');
    server.last.fail(error);
    await clock.advance(60_000);
    expect([server.calls.length, dropped.length]).toEqual([1, losses]);
  });
});

describe('with 500 waiting', () => {
  it("a flood costs only the pod's own oldest", async () => {
    const { dropped, record, sent, answerAll } = setUp();
    for (const pod of ['shop/quiet', 'other/web']) for (const message of range(3)) record(pod, message);
    for (const message of range(1000)) record('shop/flood', message);
    record('shop/quiet', '3');
    await answerAll();
    expect([sent('shop/quiet'), sent('other/web'), sent('shop/flood')]).toEqual([range(4), range(3), range(495, 505)]);
    expect(dropped).toHaveLength(505);
  });

  it('a namespace of many pods costs only itself', async () => {
    const { dropped, record, sent, answerAll } = setUp();
    for (const message of range(11)) record('other/web', message);
    for (const name of range(1001)) record(`flood/${name}`);
    await answerAll();
    expect([sent('other/web'), dropped.length]).toEqual([range(11), 510]);
  });

  it('an essential Event stays, in its place', async () => {
    const { record, sent, answerAll } = setUp();
    record('shop/web', 'in flight');
    record('shop/web', 'essential', true);
    for (const message of range(1000)) record('shop/web', message);
    await answerAll();
    expect(sent('shop/web')).toEqual(['in flight', 'essential', ...range(500, 500)]);
  });

  it('essential Events are bounded too', () => {
    const { dropped, record } = setUp();
    for (const message of range(601)) record('shop/web', message, true);
    expect(dropped).toHaveLength(100);
  });
});
