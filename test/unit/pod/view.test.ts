import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { expect, it } from 'vitest';
import { viewOf } from '../../../src/pod/view.js';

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
  const before = viewOf(podWith({}));
  expect(viewOf(podWith({ ready: false, started: false }, []), before)).toEqual(before);
});

it('carries nothing over to a new container', () => {
  const view = viewOf(podWith({ containerID: 'containerd://second', started: false }, []), viewOf(podWith({})));
  expect(view).toMatchObject({ podIPs: [], containers: [{ id: 'second', started: false }] });
});

it.each([
  ['Always', 0, false],
  ['OnFailure', 1, false],
  ['OnFailure', 0, true],
  ['Never', 1, true],
])('under %s, takes exit code %i to mean finished for good: %s', (policy, exitCode, finished) => {
  const view = viewOf(podWith({ state: { terminated: { exitCode } } }, [], policy));
  expect(view.containers).toMatchObject([{ id: undefined, hasRun: true, finished }]);
});
