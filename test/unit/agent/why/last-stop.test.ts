import type { V1Container } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { BLAME_SLOW_ANSWERS, BLAME_THE_ANSWER, BLAME_THE_NETWORK } from '../../../../src/conditions/explanations.js';
import { parseLastStop, splitMessage } from '../../../../src/conditions/last-stop.js';
import { timestamp } from '../../../../src/conditions/types.js';
import { FakeNode, type FakePod, OK, onePod, UNAVAILABLE } from '../../../support/agent/fake-node.js';

const HTTP = { httpGet: { port: 80 }, periodSeconds: 1 };
const FAILED = 'httpGet 10.0.0.2:80: HTTP status 503';
const stopIn = (pod: FakePod, name: string) =>
  parseLastStop(splitMessage(pod.condition(name)?.message ?? '').lastStop ?? '');

describe('a stop by nsprobe', () => {
  async function stopped() {
    const started = onePod({ live: { ...HTTP, type: 'liveness', container: 'app', initialDelaySeconds: 1 } }, OK);
    await started.clock.advance(5000);
    started.pod.replyWith(UNAVAILABLE);
    await started.clock.advance(5000);
    expect(started.pod.stops).toHaveLength(1);
    started.pod.replyWith(OK);
    return started;
  }

  it('costs no write, and outlasts a new agent, an edit and a suspension', async () => {
    const { node, pod, clock } = await stopped();
    node.restart(pod);
    await clock.advance(5000);
    const stop = stopIn(pod, 'live');
    expect(stop).toMatchObject({ container: 'app', id: 'web', by: 'nsprobe', type: 'liveness', cause: FAILED });
    await node.restartAgent();
    await clock.advance(60_000);
    const reasons = ['ProbeSucceeded', 'ProbeFailed', 'ContainerNotRunning', 'ProbeSucceeded'];
    expect(pod.writes.map(({ condition }) => condition!.reason)).toEqual(reasons);

    node.annotate(pod, { live: { httpGet: { port: 81 }, type: 'liveness', container: 'app' } });
    await clock.advance(60_000);
    expect([pod.condition('live')!.message, stopIn(pod, 'live')]).toEqual([
      expect.stringMatching(/^httpGet 10.0.0.2:81/),
      stop,
    ]);
    await node.crashIn(pod);
    await clock.advance(60_000);
    expect([pod.condition('live')!.reason, stopIn(pod, 'live')]).toEqual(['Unverified', stop]);
  });

  it('is not blamed for the end of a container that outlived it', async () => {
    const { node, pod, clock } = await stopped();
    await clock.advance(600_000);
    node.restart(pod);
    await clock.advance(5000);
    expect(stopIn(pod, 'live')).toBeUndefined();
  });
});

describe('a stop by kubelet', () => {
  async function shadowed(container: Partial<V1Container> = { livenessProbe: HTTP }) {
    const node = new FakeNode();
    const pod = node.start('web', {}, ({ metadata, spec }) => {
      metadata!.namespace = 'shadowed';
      Object.assign(spec!.containers[0]!, container);
    });
    const { clock } = node;
    pod.replyWith(OK);
    await clock.advance(20_500);
    const kill = (message = 'Container app failed liveness probe, will be restarted') =>
      pod.kubeletStops!.push({ container: 'app', at: timestamp(clock.wallTime()), message });
    const restart = async () => {
      node.restart(pod);
      pod.replyWith(OK);
      await clock.advance(5000);
      return stopIn(pod, container.startupProbe ? 'shadow-startup' : 'shadow-live');
    };
    return { node, pod, clock, kill, restart };
  }

  it("has the shadow's failure, though that had not reached its threshold and the app then shut down", async () => {
    const { pod, clock, kill, restart } = await shadowed();
    pod.replyWith(UNAVAILABLE);
    await clock.advance(2000);
    kill();
    pod.answer = undefined;
    await clock.advance(20_000);
    expect(await restart()).toMatchObject({ by: 'kubelet', cause: FAILED });
    expect(pod.events.map(({ message }) => message)).toEqual([
      `kubelet stopped container app for its liveness probe: ${FAILED}`,
    ]);
    expect(pod.writes.length).toBeLessThanOrEqual(4);
  });

  it('blames the network if the app answered all along, and counts the pod for ten minutes', async () => {
    const { node, clock, kill, restart } = await shadowed();
    const unreachable = async () => (await node.metrics()).sum('nsprobe_unreachable_pods');
    kill();
    expect([await restart(), await unreachable()]).toMatchObject([{ cause: BLAME_THE_NETWORK }, 1]);
    await clock.advance(600_000);
    expect(await unreachable()).toBe(0);
  });

  it.each(['Liveness', 'Readiness'])("does not if kubelet's own %s probe got an answer", async (type) => {
    const { node, pod, clock, kill, restart } = await shadowed({ livenessProbe: HTTP, readinessProbe: HTTP });
    const message = `${type} probe failed: HTTP probe failed with statuscode: 403`;
    pod.kubeletStops!.push({ container: 'app', at: timestamp(clock.wallTime()), reason: 'Unhealthy', message });
    if (type === 'Liveness') await Promise.resolve(kill()).then(restart);
    else node.update(pod, ({ status }) => (status!.containerStatuses![0]!.ready = false));
    await clock.advance(60_000);
    expect(pod.events.map((event) => event.message)).toEqual([expect.stringContaining(BLAME_THE_ANSWER)]);
    expect([(await node.metrics()).sum('nsprobe_unreachable_pods'), node.api.eventLists]).toEqual([0, 1]);
  });

  it('is stored at once in a pod that has finished', async () => {
    const { node, pod, clock } = await shadowed();
    pod.replyWith(UNAVAILABLE);
    await clock.advance(2000);
    pod.listener!.onVanished(['web']);
    node.update(pod, ({ status }) => (status!.phase = 'Failed'));
    await clock.advance(100);
    expect([pod.condition('shadow-live')!.status, stopIn(pod, 'shadow-live')]).toMatchObject([
      'False',
      { by: 'unknown', cause: FAILED },
    ]);
  });

  it('does not if the answers were slow', async () => {
    const { pod, clock, kill, restart } = await shadowed();
    pod.answer = (socket) => clock.after(950, () => socket.push(OK));
    await clock.advance(5000);
    kill();
    expect((await restart())!.cause).toBe(BLAME_SLOW_ANSWERS);
  });

  it('does not if the app has failed lately', async () => {
    const { pod, clock, kill, restart } = await shadowed();
    pod.replyWith(UNAVAILABLE);
    await clock.advance(1000);
    pod.replyWith(OK);
    await clock.advance(60_000);
    kill();
    expect((await restart())!.cause).toContain('do not show why');
  });

  it('does not if one failure is enough for kubelet', async () => {
    const { clock, kill, restart } = await shadowed({
      livenessProbe: { ...HTTP, periodSeconds: 10, failureThreshold: 1 },
    });
    await clock.advance(3000);
    kill();
    expect((await restart())!.cause).toContain('do not show why');
  });

  it('blames no probe for a crash or a new image', async () => {
    const { pod, clock, kill, restart } = await shadowed();
    expect(await restart()).toBeUndefined();
    pod.replyWith(UNAVAILABLE);
    await clock.advance(3000);
    kill('Container app definition changed, will be restarted');
    expect([await restart(), pod.events]).toEqual([undefined, []]);
  });

  it("says only that the probe was failing, if kubelet's Events cannot be read", async () => {
    const { pod, clock, restart } = await shadowed();
    pod.kubeletStops = undefined;
    pod.replyWith(UNAVAILABLE);
    await clock.advance(3000);
    expect([await restart(), pod.events, pod.errors]).toMatchObject([{ by: 'unknown', cause: FAILED }, [], []]);
  });

  it('gives a startup probe a condition, with one write for the restart and one when it has started', async () => {
    const { node, pod, clock, kill, restart } = await shadowed({ startupProbe: { ...HTTP, failureThreshold: 20 } });
    kill('Container app failed startup probe, will be restarted');
    pod.answer = undefined;
    node.restart(pod);
    await clock.advance(10_000);
    expect([pod.writes.length, pod.condition('shadow-startup')!.status]).toEqual([1, 'False']);
    await restart();
    node.update(pod, ({ status }) => (status!.containerStatuses![0]!.started = true));
    await clock.advance(600_000);
    expect([pod.writes.length, pod.condition('shadow-startup')!.reason]).toEqual([2, 'ProbeSucceeded']);
    expect(stopIn(pod, 'shadow-startup')).toMatchObject({ by: 'kubelet', type: 'startup' });
  });

  it('lists Events at a bounded rate, however often a forged status restarts the container', async () => {
    const { node, restart } = await shadowed();
    for (let count = 0; count < 60; count++) await restart();
    expect(node.api.eventLists).toBe(5 + 4);
  });
});

it.each(['a; last stop: b', `a; last stop: ${'x'.repeat(100_000)}`, '; last stop: '])(
  'takes no other text for a stop: %#',
  (message) => {
    expect(splitMessage(message)).toEqual({ message });
  },
);
