import { expect, it, vi } from 'vitest';
import { PodPlanner } from '../../../src/agent/pod-planner.js';
import { DEFAULT_MEMORY_LIMIT, SHARES } from '../../../src/agent/shares/limits.js';
import { NodeSpare } from '../../../src/agent/shares/node-spare.js';
import { PodShare } from '../../../src/agent/shares/pod-share.js';
import { probesIn } from '../../../src/spec/types.js';
import { sleep } from '../../../src/util/clock.js';
import { KEY } from '../../support/agent/fixtures.js';
import { FakeClock } from '../../support/fake-clock.js';

const SMALL = { connections: 1, isLarge: false };

/** Pods that each make one attempt of that cost after another, and the CPU that each gets a second once it is steady. */
async function ratesOf(pods: { costMs: number; everyMs: number }[], stalledPart = 0) {
  const clock = new FakeClock();
  const spare = new NodeSpare(DEFAULT_MEMORY_LIMIT, () => clock.now() * stalledPart);
  const tallies = pods.map(({ costMs, everyMs }) => {
    const tally = { usedMs: 0, onDelay: vi.fn() };
    const share = new PodShare(clock, spare, tally.onDelay);
    void (async () => {
      for (;;) {
        const permit = (await share.admit(SMALL, new AbortController().signal))!;
        permit.addCpu(costMs);
        permit.release();
        if (clock.now() >= 100_000) tally.usedMs += costMs;
        await sleep(clock, everyMs);
      }
    })();
    return tally;
  });
  await clock.advance(300_000 - 1);
  return tallies.map(({ usedMs, onDelay }) => ({
    rate: Math.round(usedMs / 200),
    wasTold: onDelay.mock.calls.length > 0,
  }));
}

it('a costly pod that is alone gets its share and the whole spare, and is told', async () => {
  const rate = SHARES.cpuMsPerSecond + SHARES.spareCpuMsPerSecond;
  expect(await ratesOf([{ costMs: 100, everyMs: 100 }])).toEqual([{ rate, wasTold: true }]);
});

it('costly pods get equal parts of the spare whatever their attempts cost, and a pod within its share never waits', async () => {
  const costly = [25, 50, 100, 200].map((costMs) => ({ costMs, everyMs: 100 }));
  const rate = SHARES.cpuMsPerSecond + SHARES.spareCpuMsPerSecond / costly.length;
  expect(await ratesOf([...costly, { costMs: 9, everyMs: 1000 }])).toEqual([
    ...costly.map(() => ({ rate, wasTold: true })),
    { rate: 9, wasTold: false },
  ]);
});

it('many pods that each borrow a little cannot together take more than the spare', async () => {
  const rates = await ratesOf(Array.from({ length: 20 }, () => ({ costMs: 20, everyMs: 500 })));
  expect(rates.map(({ rate }) => rate)).toEqual(
    Array(20).fill(SHARES.cpuMsPerSecond + SHARES.spareCpuMsPerSecond / 20),
  );
});

it.each([
  { stalledPart: 0.5, rate: 36 },
  { stalledPart: 1, rate: 12 },
])('an agent that is stalled for $stalledPart of the time delays only costly pods', async ({ stalledPart, rate }) => {
  const costly = Array.from({ length: 4 }, () => ({ costMs: 25, everyMs: 100 }));
  expect(await ratesOf([...costly, { costMs: 1.8, everyMs: 1000 }], stalledPart)).toEqual([
    ...costly.map(() => ({ rate, wasTold: true })),
    { rate: 2, wasTold: false },
  ]);
});

it('a hundred costly pods get less than their usual floor from a stalled agent, and delay no ordinary pod', async () => {
  const costly = Array.from({ length: 100 }, () => ({ costMs: 5, everyMs: 100 }));
  const [ordinary, ...others] = await ratesOf([{ costMs: 0.4, everyMs: 1000 }, ...costly], 1);
  expect(ordinary!.wasTold).toBe(false);
  expect(others.every(({ wasTold }) => wasTold)).toBe(true);
  expect(Math.max(...others.map(({ rate }) => rate))).toBe(1);
});

it('extra attempts are declined for a pod in debt, and past the budget of the node', () => {
  const [clock, spare] = [new FakeClock(), new NodeSpare(DEFAULT_MEMORY_LIMIT, () => 0)];
  const tryExtra = (share = new PodShare(clock, spare, () => undefined)) => share.admitExtra(SMALL) !== undefined;
  const indebted = new PodShare(clock, spare, () => undefined);
  indebted.addCpu(SHARES.cpuBurstMs + 1);
  expect(tryExtra(indebted)).toBe(false);
  expect(Array.from({ length: 300 }, () => tryExtra()).filter(Boolean)).toHaveLength(SHARES.extraAttemptsPerSecond / 2);
});

it('edits that are slow to read are put off, and the newest is read in the end', () => {
  const clock = new FakeClock();
  let readings = 0;
  // The planner looks before and after each reading, which so takes 150 ms.
  clock.cpuMs = () => 150 * readings++;
  const planner = new PodPlanner(clock, { unsupportedRuntimeClasses: [], canStopContainers: false });
  const portAfterEdit = (port: number) => {
    const pod = {
      metadata: { annotations: { [KEY]: `httpGet: {port: ${port}}` } },
      spec: { containers: [{ name: 'app' }] },
    };
    return probesIn(planner.planFor(pod, ['10.0.0.2']))[0]!.port;
  };
  expect([1, 2, 3, 4].map(portAfterEdit)).toEqual([1, 2, 2, 2]);
  expect(planner.catchUpAt).toBe(10_000);
  clock.stall(10_000);
  expect([portAfterEdit(4), planner.catchUpAt]).toEqual([4, undefined]);
});
