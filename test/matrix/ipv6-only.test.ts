import { beforeAll, describe, expect, it } from 'vitest';
import { cluster, condition, describeCluster, useNamespace } from '../support/cluster/index.js';
import { familyOf } from '../support/cluster/node/addresses.js';
import { probe, READY } from '../support/faults/observe.js';
import { addressesHeldBy, ofPodIP, ON_BOTH_FAMILIES, podIPsOf } from './pod-addresses.js';

describeCluster('a pod with only IPv6', () => {
  const ns = useNamespace('ipv6-only');
  beforeAll(() => cluster.agent.deploy());

  describe.concurrent('side by side', () => {
    it('has one address, in its status and in its namespace', async () => {
      await ns.createPod('plain');
      const podIPs = podIPsOf(await ns.waitForRunning('plain'));
      expect(podIPs.map(familyOf)).toEqual(['IPv6']);
      expect(await addressesHeldBy(ns, 'plain')).toEqual(podIPs);
    });

    it('may not ask for IPv4 with ipFamily, even on localhost', async () => {
      const probes = {
        ipv4: ofPodIP({ ipFamily: 'IPv4' }),
        both: ofPodIP({ ipFamily: 'Both' }),
        localhost: probe({ ipFamily: 'IPv4' }),
      };
      await ns.createPod('asks', { probes, app: { listen: ON_BOTH_FAMILIES } });
      for (const name of Object.keys(probes)) {
        const { message } = await ns.waitForReason('asks', 'InvalidProbe', `nsprobe.io/${name}`);
        expect(message).toContain('the pod has no IPv4 address');
      }
    });

    it('is told how to reach an app that is bound to 0.0.0.0, and that works', async () => {
      await ns.createPod('old', { probes: { ready: ofPodIP() }, app: { listen: ['0.0.0.0:8080'] } });
      const advice = /bind :: too, since the pod has no IPv4 address.*set host: 127\.0\.0\.1/;
      await ns.waitForPod('old', 'to be advised', (pod) => condition(pod, READY)?.message?.match(advice));

      await ns.setProbes('old', { ready: probe({ httpGet: { host: '127.0.0.1', port: 8080 } }) });
      await ns.waitForReady('old');
    });
  });
});
