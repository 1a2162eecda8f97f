// One probe from the pod's arrival to its writes and Events. Ticks come a millisecond after the grid.
import { describe, expect, it } from 'vitest';
import { ForeignNetworkError } from '../../../src/transport/locate.js';
import { AgentError } from '../../../src/util/agent-error.js';
import { FakeNode, OK, onePod, UNAVAILABLE } from '../../support/agent/fake-node.js';
import { conditionWith, KEY } from '../../support/agent/fixtures.js';

const http = (fields: object = {}) => ({ ready: { httpGet: { port: 80 }, ...fields } });
const liveness = (fields: object = {}) => http({ type: 'liveness', container: 'app', periodSeconds: 1, ...fields });

it('probes a healthy pod once a period, with one write and no Event', async () => {
  const { pod, clock } = onePod(http(), OK);
  await clock.advance(35_000);
  expect(pod.arrivals).toEqual([1, 10_001, 20_001, 30_001]);
  expect([pod.history, pod.events]).toEqual([['1 ProbeSucceeded'], []]);
});

it('tries a starting pod every 100 ms, says why after 5 s, and starts the period at its first pass', async () => {
  const { pod, clock } = onePod(http());
  await clock.advance(7250);
  pod.replyWith(OK);
  await clock.advance(15_000);
  expect(pod.arrivals).toEqual([...Array.from({ length: 74 }, (_, index) => 1 + index * 100), 17_301]);
  expect(pod.history).toEqual(['5001 Starting', '7301 ProbeSucceeded']);
  expect(pod.events).toMatchObject([
    { message: expect.stringContaining('refused; nothing listens on port 80') as string },
  ]);
});

it('raises an Event for a new cause of the same reason, and repeats it after 30 minutes', async () => {
  const { pod, clock } = onePod(http({ periodSeconds: 2 }));
  await clock.advance(10_000);
  pod.replyWith('HTTP/1.1 404 X\r\nContent-Length: 0\r\n\r\n');
  await clock.advance(1_900_000);
  expect(pod.events.map(({ at, reason, message }) => [at, reason, /refused|404/.exec(message)![0]])).toEqual([
    [4001, 'ProbeFailed', 'refused'],
    [34_001, 'ProbeFailed', '404'],
    [1_834_001, 'ProbeFailed', '404'],
  ]);
});

it('drops an attempt in flight when the probe is edited, and closes its socket', async () => {
  const { node, pod, clock } = onePod(http({ timeoutSeconds: 60, failureThreshold: 1 }), '');
  await clock.advance(1000);
  const [hanging] = pod.sockets;
  pod.replyWith(OK);
  node.update(pod, ({ metadata }) => (metadata!.annotations![KEY] = 'httpGet: {port: 81}'));
  await clock.advance(120_000);
  expect(hanging!.destroyed).toBe(true);
  expect(pod.history).toEqual(['1001 ProbeSucceeded']);
});

it('leaves no socket, helper or timer behind a deleted pod', async () => {
  const { node, pod, clock } = onePod(http({ timeoutSeconds: 60 }), '');
  await clock.advance(1000);
  node.delete(pod);
  await clock.advance(120_000);
  // The three timers are the scheduler's, the watch's and that of the launcher's check.
  expect([pod.sockets.size, pod.hasHelper, clock.pendingTimers, pod.writes]).toEqual([0, false, 3, []]);
});

it('is ready once it has listed its pods, and leaves no socket, helper, timer or write behind when it stops', async () => {
  const { node, pod, clock } = onePod(http({ timeoutSeconds: 60 }), '');
  expect(node.agent.problem).toBeDefined();
  await clock.advance(1000);
  expect([node.agent.problem, pod.sockets.size, pod.hasHelper]).toEqual([undefined, 1, true]);
  await node.agent.stop();
  await clock.advance(0);
  expect([pod.sockets.size, pod.hasHelper, clock.pendingTimers, pod.writes]).toEqual([0, false, 0, []]);
});

describe('on a node that leaves the agent a tenth of each second', () => {
  /** When the condition goes False, from the moment that the app breaks. */
  async function timeToFalse(fields: object, reply: string) {
    const { pod, clock } = onePod(http({ periodSeconds: 1, ...fields }), OK);
    await clock.advance(1000);
    pod.replyWith(reply);
    while (pod.writes.length < 2 && clock.now() < 100_000) {
      // In steps, since the last look for a reply takes turns of the event loop.
      for (let step = 0; step < 10; step++) await clock.advance(10);
      clock.stall(900);
    }
    expect([pod.writes[1]?.condition?.reason, pod.errors]).toEqual(['ProbeFailed', []]);
    return pod.writes[1]!.at - 1000;
  }

  it.each([
    [1, 3010],
    [5, 15_010],
    [10, 30_010],
  ])('a hung app with a timeout of %i s is False after %i ms', async (timeoutSeconds, ms) => {
    expect(await timeToFalse({ timeoutSeconds }, '')).toBe(ms);
  });

  it('an app that answers 503 is False at the third attempt', async () => {
    expect(await timeToFalse({}, UNAVAILABLE)).toBe(2000);
  });
});

describe('liveness', () => {
  it('keeps its start-up allowance when the wall clock steps forward', async () => {
    const { node, pod, clock } = onePod(liveness({ startupSeconds: 300 }), UNAVAILABLE);
    await clock.advance(10_000);
    clock.stepWallTime(600_000);
    node.update(pod);
    await clock.advance(293_000);
    expect(pod.stops).toEqual([]);
    await clock.advance(1);
    expect(pod.stops).toMatchObject([{ containerId: 'web', graceSeconds: 30 }]);
  });

  it('keeps its initial delay through a step of the wall clock and an edit', async () => {
    const { node, pod, clock } = onePod(liveness({ initialDelaySeconds: 60 }), OK);
    await clock.advance(0);
    clock.stepWallTime(600_000);
    node.update(
      pod,
      ({ metadata }) => (metadata!.annotations![KEY] = metadata!.annotations![KEY]!.replace('80', '81')),
    );
    await clock.advance(61_500);
    expect(pod.arrivals).toEqual([61_001]);
  });

  it("counts failures within startupSeconds over the last agent's True", async () => {
    const { pod, clock } = onePod(liveness({ startupSeconds: 1800 }), UNAVAILABLE, ({ status }) => {
      status!.conditions = [conditionWith('ProbeSucceeded') as never];
    });
    await clock.advance(3100);
    expect(pod.stops).toHaveLength(1);
  });

  it.each([
    [UNAVAILABLE, 1],
    [OK, 0],
  ])('takes a stop back if the app passes before the runtime is told: %j', async (reply, stops) => {
    const { node, pod, clock } = onePod(liveness(), UNAVAILABLE);
    node.runtimeDelayMs = 1500;
    await clock.advance(2001);
    pod.replyWith(reply);
    await clock.advance(5000);
    expect(pod.stops).toHaveLength(stops);
  });

  it("announces a stop, once, although a flapping probe has used up the pod's Events", async () => {
    const { node, pod, clock } = onePod(liveness({ periodSeconds: 0.1, failureThreshold: 1 }));
    // Each stop is taken back, since the app has passed again by the time that the runtime answers.
    node.runtimeDelayMs = 150;
    let answers = 0;
    pod.answer = (socket) => socket.push(answers++ % 2 ? OK : UNAVAILABLE);
    await clock.advance(10_050);
    expect(pod.events).toHaveLength(40);
    pod.replyWith(UNAVAILABLE);
    await clock.advance(2000);
    expect(pod.events.slice(40)).toMatchObject([{ reason: 'Killing' }]);
  });
});

it("gives a probe's newest Event the next turn, once the pod has used up its Events", async () => {
  const { pod, clock } = onePod(http({ periodSeconds: 0.1, failureThreshold: 1 }));
  let answers = 0;
  pod.answer = (socket) => socket.push(answers++ % 2 || answers > 100 ? UNAVAILABLE : OK);
  await clock.advance(100_000);
  expect(pod.events.slice(39).map(({ reason }) => reason)).toEqual(['ProbeSucceeded', 'ProbeFailed']);
});

describe("a pod's namespace that cannot be found", () => {
  const missing = new AgentError('namespace', 'no process');

  it('is no error while pods come and go, wherever in a period their containers end', async () => {
    const node = new FakeNode();
    for (let lateMs = 0; lateMs < 5000; lateMs += 250) {
      const pod = node.start(`pod-${lateMs}`, http({ periodSeconds: 1 }));
      pod.replyWith(OK);
      await node.clock.advance(1100);
      pod.enterError = missing;
      await node.clock.advance(lateMs);
      node.delete(pod);
      expect([pod.errors, pod.events, pod.writes.length]).toEqual([[], [], 1]);
    }
  });

  it('is an error and a Warning once it has lasted 5 s, and the True stays', async () => {
    const { pod, clock } = onePod(http({ periodSeconds: 1 }), OK);
    await clock.advance(500);
    pod.enterError = missing;
    await clock.advance(7000);
    expect(pod.errors).toEqual([missing.message, missing.message]);
    expect(pod.events).toMatchObject([{ at: 6001, reason: 'NamespaceUnavailable' }]);
    expect(pod.history).toEqual(['1 ProbeSucceeded']);
  });
});

describe("a container that exits ahead of the pod's status", () => {
  it('loses the True at once, and is not probed or written again when the status catches up', async () => {
    const { node, pod, clock } = onePod(http({ periodSeconds: 1 }), OK);
    await clock.advance(500);
    expect(pod.watched).toEqual(['web']);
    pod.listener!.onVanished(['web']);
    node.update(pod);
    await clock.advance(3000);
    node.update(pod, ({ status }) => (status!.containerStatuses![0]!.state = { terminated: { exitCode: 1 } }));
    expect([pod.history, pod.arrivals, pod.watched]).toEqual([
      ['1 ProbeSucceeded', '500 ContainerNotRunning'],
      [1],
      [],
    ]);
  });

  it("is not taken for its successor's exit", async () => {
    const { pod, clock } = onePod(http(), OK);
    await clock.advance(500);
    pod.listener!.onVanished(['an-earlier-container']);
    await clock.advance(0);
    expect(pod.history).toEqual(['1 ProbeSucceeded']);
  });
});

it("a pod whose network is not in its namespace is Unsupported, and no error of the agent's", async () => {
  const { pod, clock } = onePod(http(), OK);
  pod.enterError = new ForeignNetworkError('as under gVisor');
  await clock.advance(60_000);
  expect([pod.history, pod.errors]).toEqual([['1 Unsupported'], []]);
  expect(pod.events).toMatchObject([{ reason: 'Unsupported', message: pod.enterError.message }]);
});

describe('a finished pod', () => {
  it('is let go once its True is cleared, and is not taken up again', async () => {
    const { node, pod, clock } = onePod(http(), OK);
    await clock.advance(1000);
    node.update(pod, ({ status }) => (status!.phase = 'Succeeded'));
    await clock.advance(2000);
    const { listener } = pod;
    node.update(pod);
    await clock.advance(0);
    expect(pod.history).toEqual(['1 ProbeSucceeded', '1000 ContainerNotRunning']);
    expect(pod.listener).toBe(listener);
  });

  it.each([
    ['ProbeSucceeded', ['0 ContainerNotRunning']],
    ['ProbeFailed', []],
  ] as const)('that a new agent finds with %s costs %j', async (reason, history) => {
    const { pod, clock } = onePod(http(), OK, ({ status }) =>
      Object.assign(status!, { phase: 'Failed', conditions: [conditionWith(reason)] }),
    );
    await clock.advance(0);
    expect(pod.history).toEqual(history);
  });
});
