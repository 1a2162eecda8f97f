import { beforeAll, describe, expect, it } from 'vitest';
import { cluster, condition, describeCluster, useNamespace } from '../support/cluster/index.js';
import { familyOf } from '../support/cluster/node/addresses.js';
import { READY } from '../support/faults/observe.js';
import { addressesHeldBy, ofPodIP, ON_BOTH_FAMILIES, podIPsOf } from './pod-addresses.js';

describeCluster('a pod with IPv6 first', () => {
  const ns = useNamespace('ipv6-first');
  beforeAll(() => cluster.agent.deploy());

  describe.concurrent('side by side', () => {
    it('has both addresses, in its status and in its namespace', async () => {
      await ns.createPod('plain');
      const podIPs = podIPsOf(await ns.waitForRunning('plain'));
      expect(podIPs.map(familyOf)).toEqual(['IPv6', 'IPv4']);
      expect((await addressesHeldBy(ns, 'plain')).sort()).toEqual(podIPs.sort());
    });

    it('passes with ipFamily: Both', async () => {
      const probes = { ready: ofPodIP({ ipFamily: 'Both' }) };
      await ns.createPod('both', { probes, app: { listen: ON_BOTH_FAMILIES } });
      expect((await ns.waitForReason('both', 'ProbeSucceeded')).message).toContain('IPv4 and IPv6 passed');
    });

    it('is told how to reach an app that is bound to 0.0.0.0, and that works', async () => {
      await ns.createPod('old', { probes: { ready: ofPodIP() }, app: { listen: ['0.0.0.0:8080'] } });
      const advice = /bind :: too, or set ipFamily: IPv4/;
      await ns.waitForPod('old', 'to be advised', (pod) => condition(pod, READY)?.message?.match(advice));

      await ns.setProbes('old', { ready: ofPodIP({ ipFamily: 'IPv4' }) });
      const [, ipv4] = podIPsOf(await ns.waitForReady('old'));
      expect((await ns.waitForReason('old', 'ProbeSucceeded')).message).toContain(`${ipv4!}:8080`);
    });
  });
});
