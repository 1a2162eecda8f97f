import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, tool, useNamespace } from '../support/cluster/index.js';
import { startPod } from '../support/faults/observe.js';

/** Where the shim has its runtime keep the state of Kubernetes' containers. Each runtime reads only its own format. */
const RUNTIME_ROOT = '/run/containerd/runc/k8s.io';

describeCluster('a node with crun', () => {
  const ns = useNamespace('crun');
  beforeAll(() => cluster.agent.deploy());

  async function crunStateOf(pod: V1Pod, container: string): Promise<unknown> {
    const id = containerStatus(pod, container)!.containerID!.split('//')[1]!;
    const { stdout } = await cluster.node.run([await tool('crun@1.27'), `--root=${RUNTIME_ROOT}`, 'state', id]);
    return JSON.parse(stdout);
  }

  it('runs a probed container with it', async () => {
    await startPod(ns, 'web');
    const { pid } = await ns.mainProcess('web');
    expect(await crunStateOf(await ns.pod('web'), 'app')).toMatchObject({ status: 'running', pid });
  });

  it.each(['agent', 'launcher'])("runs the DaemonSet's %s with it", async (container) => {
    expect(await crunStateOf(await cluster.agent.pod(), container)).toMatchObject({ status: 'running' });
  });
});
