// Startup probes, dry runs, hooks and deadlines, on the fake clock. Ticks come a millisecond after the grid.
import { describe, expect, it } from 'vitest';
import { timestamp } from '../../../src/conditions/types.js';
import { OK, onePod, UNAVAILABLE } from '../../support/agent/fake-node.js';
import { conditionWith, T0 } from '../../support/agent/fixtures.js';

const stopping = (type: string, fields: object = {}) => ({
  type,
  container: 'app',
  httpGet: { port: 80 },
  periodSeconds: 1,
  ...fields,
});
const ALL = {
  startup: stopping('startup', { failureThreshold: 30 }),
  live: stopping('liveness', { failureThreshold: 1 }),
  ready: { httpGet: { port: 80 }, periodSeconds: 1 },
};

describe('a startup probe', () => {
  it('holds the others back until it passes, then rests, and does it all again for a new container', async () => {
    const { node, pod, clock, attempts } = onePod(ALL, UNAVAILABLE);
    await clock.advance(20_500);
    expect([await attempts(), pod.stops]).toEqual([{ startup: 21, live: 0, ready: 0 }, []]);
    pod.replyWith(OK);
    await clock.advance(10_000);
    expect(await attempts()).toEqual({ startup: 22, live: 9, ready: 9 });

    pod.replyWith(UNAVAILABLE);
    node.restart(pod);
    await clock.advance(20_000);
    expect([await attempts(), pod.stops]).toEqual([{ startup: 42, live: 9, ready: 9 }, []]);
  });

  it('stops the container after failureThreshold times periodSeconds, and no sooner for its fast start', async () => {
    const { pod, clock, attempts } = onePod({ startup: stopping('startup', { periodSeconds: 10 }) }, UNAVAILABLE);
    await clock.advance(30_000);
    expect([await attempts(), pod.stops]).toEqual([{ startup: 30 }, []]);
    await clock.advance(1);
    expect(pod.stops).toMatchObject([{ containerId: 'web' }]);
    expect(pod.events.at(-1)!.message).toBe('container app failed its startup probe and is being stopped');
  });

  it.each([
    ['ProbeSucceeded', T0, ['live', 'ready']],
    ['Released', T0, ['startup']],
    ['ProbeSucceeded', T0 - 60_000, ['startup']],
  ] as const)('rests under a new agent only if this container passed it: %s at %i', async (reason, at, running) => {
    const conditions = [{ ...conditionWith(reason, at), type: 'nsprobe.io/startup' }];
    const { clock, attempts } = onePod(ALL, UNAVAILABLE, ({ status }) => Object.assign(status!, { conditions }));
    await clock.advance(5000);
    expect(Object.entries(await attempts()).flatMap(([name, count]) => (count > 0 ? name : []))).toEqual(running);
  });

  it('that is invalid holds back liveness, and not readiness', async () => {
    const { pod, clock, attempts } = onePod({ ...ALL, startup: stopping('startup', { perodSeconds: 1 }) }, UNAVAILABLE);
    await clock.advance(10_000);
    expect([await attempts(), pod.stops]).toEqual([{ startup: 0, live: 0, ready: 10 }, []]);
  });
});

it('a dry run warns once for each run of failures, and stops nothing', async () => {
  const { pod, clock } = onePod({ live: stopping('liveness', { dryRun: true }) }, UNAVAILABLE);
  for (const reply of [OK, UNAVAILABLE, UNAVAILABLE]) {
    await clock.advance(10_000);
    pod.replyWith(reply);
  }
  expect(pod.events.filter(({ reason }) => reason === 'WouldStop').map(({ at }) => at)).toEqual([2001, 22_001]);
  expect(pod.stops).toEqual([]);
});

it.each(['liveness', 'startup'])('%s ends at activeDeadlineSeconds, with no word from kubelet', async (type) => {
  const { pod, clock } = onePod(
    { probe: stopping(type, { failureThreshold: 12 }) },
    UNAVAILABLE,
    ({ spec, status }) => {
      spec!.activeDeadlineSeconds = 10;
      status!.startTime = timestamp(T0) as unknown as Date;
    },
  );
  await clock.advance(60_000);
  expect(pod.arrivals.at(-1)).toBeLessThanOrEqual(10_001);
  expect(pod.stops).toEqual([]);
});

it.each([
  [{ port: 80 }, [], 1],
  [{ port: 80, host: 'lb.example' }, [expect.stringContaining('may reach only its own pod')], 0],
])(
  'the HTTP hook %j is called inside the pod or not at all, and any status will do',
  async (httpGet, causes, calls) => {
    const probes = { live: stopping('liveness', { failureThreshold: 1, periodSeconds: 60 }) };
    const { pod, clock } = onePod(
      probes,
      UNAVAILABLE,
      ({ spec }) => (spec!.containers[0]!.lifecycle = { preStop: { httpGet } }),
    );
    await clock.advance(2);
    const failures = pod.events.filter(({ reason }) => reason === 'FailedPreStopHook').map(({ message }) => message);
    expect([failures, pod.arrivals.length - 1, pod.stops.length]).toEqual([causes, calls, 1]);
  },
);
