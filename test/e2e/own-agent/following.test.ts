// Which pods the agent takes on, and how closely it follows them.
import { beforeAll, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, TEST_IMAGE, useNamespace } from '../../support/cluster/index.js';
import { helpersIn, loggedWrites, probe, reasonsOf, startPod } from '../../support/faults/observe.js';

/** A pod's spec, in which an init container first changes the pod's network. */
function networkChangedBy(script: string) {
  const securityContext = { privileged: true };
  return { initContainers: [{ name: 'network', image: TEST_IMAGE, command: ['sh', '-ec', script], securityContext }] };
}

describeCluster('the agent', () => {
  const ns = useNamespace('following');
  const excluded = useNamespace('following-not');
  beforeAll(() => cluster.agent.deploy({ args: ['--namespaces=following*,!*-not'] }));

  it('calls a probe outside --namespaces Unsupported, and does not enter its pod', async () => {
    const app = await excluded.app(await excluded.createPod('web', { probes: { ready: probe() } }));
    expect((await excluded.waitForReason('web', 'Unsupported')).message).toContain('--namespaces');
    await excluded.waitForRunning('web');
    await (await startPod(ns, 'witness')).waitForConnections(5);
    expect((await app.stats()).connections).toBe(0);
    expect(helpersIn((await excluded.mainProcess('web')).netns)).toEqual([]);
  });

  it("notices a container's exit with no help from kubelet or from a probe", async () => {
    const { node } = cluster;
    await startPod(ns, 'crashing', { probes: { ready: probe({ periodSeconds: 3600 }) } });
    const [{ pid }, kubelet] = await Promise.all([ns.mainProcess('crashing'), node.pid('kubelet')]);
    await node.kill(kubelet!, 'SIGSTOP');
    try {
      await node.kill(pid, 'SIGKILL');
      await ns.waitForReason('crashing', 'ContainerNotRunning');
      expect(containerStatus(await ns.pod('crashing'))).toMatchObject({ restartCount: 0, state: { running: {} } });
    } finally {
      await node.kill(kubelet!, 'SIGCONT');
    }
    await ns.waitForReason('crashing', 'ProbeSucceeded');
    const reasons = reasonsOf(await loggedWrites(ns, 'crashing', 3));
    expect(reasons).toEqual(['ProbeSucceeded', 'ContainerNotRunning', 'ProbeSucceeded']);
  });

  it('calls a pod Unsupported whose addresses have left its interface, as under gVisor', async () => {
    const spec = networkChangedBy('ip -4 address flush dev eth0; ip -6 address flush dev eth0');
    await ns.createPod('sandboxed', { probes: { ready: probe() }, spec });
    expect((await ns.waitForReason('sandboxed', 'Unsupported')).message).toMatch(
      /gVisor: add the sidecar nsprobe-relay, or use kubelet's/,
    );
  });

  it("says why it is refused where a pod's IP leads on to a guest, as in KubeVirt", async () => {
    const spec = networkChangedBy('ip link add k6t-eth0 type bridge');
    await ns.createPod('guest', { probes: { ready: probe({ httpGet: { port: 80 } }) }, spec });
    expect((await ns.waitForReason('guest', 'ProbeFailed')).message).toMatch(/KubeVirt.*use kubelet's own probe/);
  });

  it('follows an app whose first process has left for a namespace of its own', async () => {
    const script = 'app -c /control/$(POD_UID).app -m ok -d 0 127.0.0.1 8080 & exec unshare -n sleep 3600';
    await startPod(ns, 'unshared', { app: { command: ['sh', '-c', script], securityContext: { privileged: true } } });
    expect(reasonsOf(await loggedWrites(ns, 'unshared', 1))).toEqual(['ProbeSucceeded']);
  });
});
