import type { V1Service } from '@kubernetes/client-node';
import { beforeAll, describe, expect, it } from 'vitest';
import { cluster, containerStatus, describeCluster, useNamespace } from '../support/cluster/index.js';
import { familyOf } from '../support/cluster/node/addresses.js';
import { ofPodIP, ON_BOTH_FAMILIES } from './pod-addresses.js';

describeCluster('a cluster whose primary family is IPv6', () => {
  const ns = useNamespace('ipv6-primary');
  beforeAll(() => cluster.agent.deploy({ liveness: true }));

  describe.concurrent('side by side', () => {
    it('gives the agent an IPv6 address for the API server', async () => {
      const { spec } = await cluster.api.get<V1Service>('/api/v1/namespaces/default/services/kubernetes');
      expect(spec!.clusterIPs!.map(familyOf)).toEqual(['IPv6']);
    });

    it("has a probe with no host go to the pod's IPv6 address", async () => {
      // An app on IPv6 alone shows where the connection went, whatever the message says.
      await ns.createPod('web', { probes: { ready: ofPodIP() }, app: { listen: ['[::]:8080'] } });
      const podIP = (await ns.waitForReady('web')).status!.podIP!;
      expect(familyOf(podIP)).toBe('IPv6');
      expect((await ns.waitForReason('web', 'ProbeSucceeded')).message).toContain(`[${podIP}]:8080`);
    });

    it('has a liveness probe with no host restart a container that fails there', async () => {
      const alive = ofPodIP({ type: 'liveness', container: 'app', startupSeconds: 60 });
      const pod = await ns.createPod('sick', { probes: { alive }, gates: [], app: { listen: ON_BOTH_FAMILIES } });
      const { message } = await ns.waitForReason('sick', 'ProbeSucceeded', 'nsprobe.io/alive');
      expect(message).toContain(`[${(await ns.pod('sick')).status!.podIP!}]:8080`);

      await (await ns.app(pod)).setMode('503');
      await ns.waitForPod('sick', 'to restart', (pod) => containerStatus(pod)?.restartCount);
    });
  });
});
