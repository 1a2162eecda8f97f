// No container is stopped while kubelet is ending it. Its namesake in test/e2e has the real kubelet.
import type { V1Pod } from '@kubernetes/client-node';
import { describe, expect, it } from 'vitest';
import { timestamp } from '../../../src/conditions/types.js';
import { ConnectError } from '../../../src/net/pod-transport.js';
import { OK, onePod, UNAVAILABLE } from '../../support/agent/fake-node.js';
import { T0 } from '../../support/fake-clock.js';

const LIVE = { type: 'liveness', container: 'app', httpGet: { port: 80 }, periodSeconds: 1 };

async function live(change?: (pod: V1Pod) => unknown) {
  const started = onePod({ live: LIVE }, OK, change);
  await started.clock.advance(5500);
  return started;
}

const withCondition = (type: string, status: string, reason?: string) => (pod: V1Pod) => {
  const others = pod.status!.conditions!.filter((each) => each.type !== type);
  pod.status!.conditions = [...others, { type, status, reason }];
};
const resizedBy = (restartPolicy: string) => (pod: V1Pod) =>
  (pod.spec!.containers[0]!.resizePolicy = [{ resourceName: 'memory', restartPolicy }]);

it.each(['Checkpointing', 'AllContainersRestarting', 'DisruptionTarget', 'PodResizeInProgress'])(
  'failures during %s show in the condition, and count towards no stop, then or later',
  async (type) => {
    const { node, pod, clock } = await live(resizedBy('RestartContainer'));
    node.update(pod, withCondition(type, 'True'));
    pod.replyWith(UNAVAILABLE);
    await clock.advance(60_000);
    expect([pod.condition('live')!.reason, pod.stops]).toEqual(['ProbeFailed', []]);
    node.update(pod, withCondition(type, 'False'));
    await clock.advance(10_000);
    expect(pod.stops).toMatchObject([{ at: 68_001 }]);
  },
);

it.each([
  ['that needs no restart', 'NotRequired', undefined],
  ['that has failed', 'RestartContainer', 'Error'],
])('liveness goes on in a resize %s', async (_, policy, reason) => {
  const { node, pod, clock } = await live(resizedBy(policy));
  node.update(pod, withCondition('PodResizeInProgress', 'True', reason));
  pod.replyWith(UNAVAILABLE);
  await clock.advance(5000);
  expect(pod.stops).toHaveLength(1);
});

it.each([
  ['Never', 'containers', 0, 0],
  ['Never', 'containers', 1, 0],
  ['OnFailure', 'containers', 0, 0],
  ['Never', 'initContainers', 1, 0],
  ['OnFailure', 'containers', 1, 1],
  ['Always', 'containers', 0, 1],
  ['Never', 'initContainers', 0, 1],
] as const)(
  'under %s, once one of the %s exits with %i, a failing sidecar gets %i stops',
  async (policy, list, exitCode, stops) => {
    const { node, pod, clock } = await live(({ spec, status }) => {
      const sidecar = { name: 'app', restartPolicy: 'Always' };
      Object.assign(spec!, {
        restartPolicy: policy,
        initContainers: [sidecar, { name: 'set-up' }],
        containers: [{ name: 'job' }],
      });
      Object.assign(status!, { initContainerStatuses: status!.containerStatuses, containerStatuses: [] });
    });
    const ended = { name: list === 'containers' ? 'job' : 'set-up', state: { terminated: { exitCode } } };
    node.update(pod, ({ status }) =>
      status![list === 'containers' ? 'containerStatuses' : 'initContainerStatuses']!.push(ended as never),
    );
    pod.replyWith(UNAVAILABLE);
    await clock.advance(20_000);
    expect(pod.stops).toHaveLength(stops);
  },
);

describe("kubelet's Killing Event, which alone shows an eviction", () => {
  it.each([
    ['for this container holds the stop back', 'app', 5000, []],
    ['for the container before it does not', 'app', 0, [8001]],
    ['for another container does not', 'pp', 5000, [8001]],
  ])('%s', async (_, container, atMs, stops) => {
    const { pod, clock } = await live();
    pod.kubeletStops = [{ container, at: timestamp(T0 + atMs) }];
    pod.replyWith(UNAVAILABLE);
    await clock.advance(300_000);
    expect(pod.stops.map(({ at }) => at)).toEqual(stops);
  });

  it('holds it back no longer than the grace period and five minutes', async () => {
    const { pod, clock } = await live();
    pod.kubeletStops = [{ container: 'app', at: timestamp(T0 + 5000) }];
    pod.replyWith(UNAVAILABLE);
    await clock.advance(345_000);
    expect(pod.stops).toHaveLength(1);
  });

  it('is done without, with an error, if it cannot be read', async () => {
    const { pod, clock } = await live();
    pod.kubeletStops = undefined;
    pod.replyWith(UNAVAILABLE);
    await clock.advance(5000);
    expect([pod.stops.length, pod.errors]).toEqual([1, [expect.stringContaining("kubelet's Events")]]);
  });
});

it('a probe that a mesh sends to its proxy fails, and stops nothing', async () => {
  const { pod, clock } = await live();
  pod.connectError = new ConnectError('DIVERTED');
  await clock.advance(60_000);
  expect([pod.condition('live')!.message, pod.stops]).toEqual([expect.stringContaining('set host: localhost'), []]);
});
