import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { viewOf } from '../../../src/pod/view.js';

const NOW = { monotonic: 500, wall: 4000 };

const podWith = (status: Partial<V1ContainerStatus>, podIPs = ['10.0.0.2'], restartPolicy = 'Always'): V1Pod => ({
  spec: { restartPolicy, containers: [{ name: 'app', startupProbe: {} }] },
  status: {
    podIPs: podIPs.map((ip) => ({ ip })),
    containerStatuses: [
      {
        ...{ name: 'app', image: '', imageID: '', restartCount: 0, ready: true, started: true },
        ...{ containerID: 'containerd://first', state: { running: { startedAt: new Date(1000) } } },
        ...status,
      },
    ],
  },
});

it('is unchanged by what a restarting kubelet forgets', () => {
  const before = viewOf(podWith({}), NOW);
  expect(viewOf(podWith({ started: false }, []), NOW, before)).toEqual(before);
});

it("keeps a container's age through a step of the wall clock", () => {
  const before = viewOf(podWith({}), NOW);
  const stepped = viewOf(podWith({}), { monotonic: 600, wall: 604_100 }, before);
  expect([before, stepped].map(({ containers }) => containers[0]!.runningSince)).toEqual([-2500, -2500]);
});

it('carries nothing over to a new container', () => {
  const view = viewOf(
    podWith({ containerID: 'containerd://second', started: false }, []),
    NOW,
    viewOf(podWith({}), NOW),
  );
  expect(view).toMatchObject({ podIPs: [], containers: [{ id: 'second', started: false }] });
});

it.each([
  ['Always', 0, false],
  ['OnFailure', 1, false],
  ['OnFailure', 0, true],
  ['Never', 1, true],
])('under %s, takes exit code %i to mean finished for good: %s', (policy, exitCode, finished) => {
  const view = viewOf(podWith({ state: { terminated: { exitCode } } }, [], policy), NOW);
  expect(view.containers).toMatchObject([{ id: undefined, hasRun: true, finished }]);
});
