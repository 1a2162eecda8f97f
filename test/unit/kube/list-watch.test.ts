import { describe, expect, it, vi } from 'vitest';
import { podsOfNode, ListWatch } from '../../../src/kube/list-watch.js';
import { FakeClock } from '../../support/fake-clock.js';
import {
  type Call,
  FakeServer,
  refusal,
  retryAfter,
  timesOf,
  useLongestDelays,
} from '../../support/kube/fake-server.js';

useLongestDelays();

const pod = (uid: string, resourceVersion = '1') => ({ metadata: { uid, resourceVersion } });
const bookmark = (resourceVersion: string) => ({ type: 'BOOKMARK', object: { metadata: { resourceVersion } } });
const versionOf = ({ path }: Call) => /resourceVersion=(\d+)/.exec(path)?.[1];
const kindOf = ({ path }: Call) =>
  path.includes('watch=') ? 'watch' : path.includes('nodeName') ? 'list' : 'revision';

/** The server is at revision 100 with one pod, and leaves watches open, unless `answers` says otherwise. */
async function start(answers: Partial<Record<ReturnType<typeof kindOf>, (call: Call) => void>> = {}) {
  const clock = new FakeClock();
  const server = new FakeServer(clock);
  const etcd = { revision: '100' };
  const defaults = {
    list: (call: Call) => {
      call.send({ metadata: { resourceVersion: etcd.revision }, items: [pod('a')] });
      call.end();
    },
    revision: (call: Call) => call.end({ metadata: { resourceVersion: etcd.revision } }),
    watch: () => undefined,
  };
  server.onCall = (call) => ({ ...defaults, ...answers })[kindOf(call)](call);
  const seen: string[] = [];
  const errors: unknown[] = [];
  const contacts: number[] = [];
  const controller = new AbortController();
  const watch = new ListWatch({
    client: server,
    path: podsOfNode('node'),
    clock,
    signal: controller.signal,
    listener: {
      onObject: ({ metadata }, fromList) => seen.push(`${fromList ? 'listed' : 'changed'} ${metadata!.uid!}`),
      onListed: (uids) => seen.push(`only ${[...uids].join()}`),
      onDelete: ({ metadata }) => seen.push(`deleted ${metadata!.uid!}`),
      onContact: () => contacts.push(clock.now()),
      onError: (error) => errors.push(error),
    },
  });
  const done = watch.run();
  await clock.advance(0);
  const calls = (kind: string) => server.calls.filter((call) => kindOf(call) === kind);
  const bookmarkEachMinute = async (minutes: number) => {
    for (let minute = 0; minute < minutes; minute++) {
      await clock.advance(60_000);
      calls('watch').at(-1)!.send(bookmark(etcd.revision));
    }
  };
  return { clock, server, watch, etcd, seen, errors, contacts, controller, done, calls, bookmarkEachMinute };
}

describe('a healthy server', () => {
  it('is listed once, and each watch resumes where the last one ended', async () => {
    const { clock, server, etcd, seen, errors, bookmarkEachMinute } = await start();
    server.last.send({ type: 'ADDED', object: pod('b', '101') });
    server.last.send({ type: 'DELETED', object: pod('a', '102') });
    etcd.revision = '150';
    await bookmarkEachMinute(10);
    server.last.end();
    await clock.advance(125);
    await bookmarkEachMinute(20);
    expect(seen).toEqual(['listed a', 'only a', 'changed b', 'deleted a']);
    expect(server.calls.map((call) => [kindOf(call), versionOf(call)])).toEqual([
      ['list', undefined],
      ['watch', '100'],
      ['watch', '150'],
    ]);
    expect(errors).toEqual([]);
  });

  it.for(['list', 'watch', 'wait'])('is left at once on abort during a %s', async (during) => {
    const list = { list: () => undefined, wait: (call: Call) => call.fail(retryAfter(60)) }[during];
    const { clock, controller, done, errors } = await start(list && { list });
    const errorsBefore = errors.length;
    controller.abort();
    await done;
    expect([clock.pendingTimers, errors.length]).toEqual([0, errorsBefore]);
  });
});

describe('a list', () => {
  it('passes on each pod before the next has come, and is not complete if it is cut short', async () => {
    const { clock, server, seen, errors } = await start({ list: () => undefined });
    server.last.sendText(`{"metadata":{"resourceVersion":"5"},"items":[${JSON.stringify(pod('a'))},{"meta`);
    expect(seen).toEqual(['listed a']);
    server.last.end();
    await clock.advance(1000);
    expect([seen, errors.length, server.calls.map(kindOf)]).toEqual([['listed a'], 1, ['list', 'list']]);
  });

  it('is not taken for empty when the answer is other JSON', async () => {
    const { clock, server, seen, errors } = await start({ list: () => undefined });
    server.last.send({ status: 'ok' });
    server.last.end();
    await clock.advance(0);
    expect([seen, errors.length]).toEqual([[], 1]);
  });

  it('passes over a pod of more than 16 MiB, and brings the others', async () => {
    const { clock, server, seen, errors } = await start({ list: () => undefined });
    const huge = { ...pod('huge'), padding: 'x'.repeat(16 * 2 ** 20) };
    server.last.send({ metadata: { resourceVersion: '5' }, items: [huge, pod('b')] });
    server.last.end();
    await clock.advance(0);
    expect([seen, errors.length, kindOf(server.last)]).toEqual([['listed b', 'only b'], 1, 'watch']);
  });

  it('is an error after 90 s without a byte', async () => {
    const { clock, server, errors } = await start({ list: () => undefined });
    await clock.advance(50_000);
    server.last.sendText('{');
    await clock.advance(91_000);
    expect([timesOf(server.calls), errors.length]).toEqual([[0, 141_000], 1]);
  });
});

describe('failures', () => {
  const fail = (call: Call) => call.fail(refusal(500));
  const failInStream = (object: object) => (call: Call) => call.send({ type: 'ERROR', object });

  it('of watches back off to 3 s, and cause no list for minutes', async () => {
    const { clock, calls } = await start({ watch: failInStream({ code: 500 }) });
    await clock.advance(290_000);
    expect(timesOf(calls('watch')).slice(0, 7)).toEqual([0, 250, 750, 1750, 3750, 6750, 9750]);
    expect([calls('list').length, calls('revision').length]).toEqual([1, 0]);
  });

  it.for([
    ['that fail', { list: fail }],
    ['whose watch is refused at once', { watch: failInStream({ code: 410 }) }],
  ] as const)('of lists %s back off to 8 s', async ([, answers]) => {
    const { clock, calls } = await start(answers);
    await clock.advance(30_000);
    expect(timesOf(calls('list'))).toEqual([0, 1000, 3000, 7000, 15_000, 23_000]);
  });

  it.for(['list', 'watch'] as const)('of a %s wait out Retry-After, counted from the answer', async (kind) => {
    const { clock, server } = await start({ [kind]: () => undefined });
    await clock.advance(1000);
    server.last.fail(retryAfter(120));
    await clock.advance(120_000);
    expect([kindOf(server.last), timesOf(server.calls.slice(-2))]).toEqual([kind, [0, 121_000]]);
  });

  it.for([
    [32, 32_000],
    [1e9, 600_000],
  ])('in the stream that ask for %d s get %d ms', async ([retryAfterSeconds, waitMs]) => {
    const { clock, calls } = await start({ watch: failInStream({ code: 429, details: { retryAfterSeconds } }) });
    await clock.advance(waitMs!);
    expect(timesOf(calls('watch'))).toEqual([0, waitMs]);
  });

  it.for([
    ['an expired version', failInStream({ code: 410 }), 0],
    [
      'too large a version',
      failInStream({ code: 504, details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } }),
      1,
    ],
    ['a line that is not JSON', (call: Call) => call.sendText('{]\n'), 1],
  ] as const)('lead to a list after %s', async ([, breakWatch, errorCount]) => {
    const { clock, server, calls, errors } = await start();
    await clock.advance(10_000);
    breakWatch(server.last);
    await clock.advance(1000);
    expect([timesOf(calls('list')), errors.length]).toEqual([[0, 10_125], errorCount]);
  });
});

describe('silence', () => {
  it('leads to a list, which is contact and no error', async () => {
    const { clock, calls, errors, contacts } = await start();
    await clock.advance(200_000);
    expect(timesOf(calls('list'))).toEqual([0, 85_125, 170_250]);
    expect(contacts).toEqual([0, 85_125, 170_250]);
    expect(calls('watch').map(({ aborted }) => aborted)).toEqual([true, true, false]);
    expect(errors).toEqual([]);
  });

  it('takes 70 s at the least, so that a bookmark a minute prevents it', async () => {
    vi.spyOn(Math, 'random').mockReturnValue(0);
    const { clock, calls } = await start();
    await clock.advance(71_000);
    expect(timesOf(calls('list'))).toEqual([0, 70_093.75]);
  });

  it.for(['end', 'fail'] as const)('adds up over watches that %s without a byte', async (how) => {
    const { clock, calls } = await start();
    for (let watches = 0; watches < 3; watches++) {
      await clock.advance(30_000);
      calls('watch').at(-1)![how](new Error('reset'));
    }
    expect(timesOf(calls('list'))).toEqual([0, 85_125]);
  });
});

describe('after a break in the watch', () => {
  async function breakAt10s(revisionAfter: string, how: 'end' | 'fail' = 'fail', answers = {}) {
    const watch = await start(answers);
    await watch.clock.advance(10_000);
    watch.etcd.revision = revisionAfter;
    watch.server.last[how](new Error('reset'));
    return watch;
  }

  it.for(['end', 'fail'] as const)('a server at an earlier revision is listed within 3 s (%s)', async (how) => {
    const { clock, server, calls } = await breakAt10s('99', how);
    await clock.advance(60_000);
    expect([timesOf(calls('list')), versionOf(server.last)]).toEqual([[0, 12_375], '99']);
  });

  it('a revision that is told late ends the watch that is open by then', async () => {
    const { clock, calls } = await breakAt10s('99', 'end', { revision: () => undefined });
    await clock.advance(10_000);
    calls('watch').at(-1)!.end();
    await clock.advance(10_000);
    calls('revision')[0]!.end({ metadata: { resourceVersion: '99' } });
    await clock.advance(1000);
    expect(timesOf(calls('list'))).toEqual([0, 30_125]);
  });

  it('a server that does not tell its revision is listed for its silence', async () => {
    const { clock, calls } = await breakAt10s('99', 'end', { revision: (call: Call) => call.fail(refusal(500)) });
    await clock.advance(80_000);
    expect(timesOf(calls('list'))).toEqual([0, 85_125]);
  });

  it('a server that may have caught up is listed once, minutes later', async () => {
    const { calls, bookmarkEachMinute } = await breakAt10s('100');
    await bookmarkEachMinute(40);
    expect([timesOf(calls('list')), calls('revision').length]).toEqual([[0, 910_125], 1]);
  });
});

describe('what it tells of itself', () => {
  it('has a problem until a watch opens, and from a failure until the next does', async () => {
    const { clock, server, watch } = await start();
    expect([watch.problem, watch.openSince]).toEqual(['no watch has opened yet', Infinity]);
    server.last.accept();
    expect([watch.problem, watch.openSince]).toEqual([undefined, 0]);
    server.last.fail(new Error('cut'));
    await clock.advance(1000);
    expect([watch.problem, watch.openSince]).toEqual(['cut', Infinity]);
    server.last.accept();
    expect([watch.problem, watch.openSince]).toEqual([undefined, 1000]);
  });

  it('has none for a history that has expired', async () => {
    const { clock, server, watch } = await start();
    server.last.accept();
    server.last.fail(refusal(410));
    await clock.advance(1000);
    expect(watch.problem).toBeUndefined();
  });
});

describe('a list', () => {
  it('is complete only with its last page', async () => {
    const list = (call: Call) => {
      const isFirst = !call.path.includes('continue=a%26b');
      call.send({
        metadata: { resourceVersion: '100', continue: isFirst ? 'a&b' : '' },
        items: [pod(isFirst ? 'a' : 'b')],
      });
      call.end();
    };
    expect((await start({ list })).seen).toEqual(['listed a', 'listed b', 'only a,b']);
  });

  it('that is asked for during another follows it', async () => {
    const { clock, server, watch, calls } = await start({ list: () => undefined });
    watch.listAgain();
    server.last.send({ metadata: { resourceVersion: '100' }, items: [] });
    server.last.end();
    await clock.advance(0);
    expect(calls('list')).toHaveLength(2);
  });
});
