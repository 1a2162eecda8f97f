import { cluster, containerStatus, isReady, waitFor } from '../cluster/index.js';
import { Namespace } from '../cluster/namespace.js';
import { probe, reasonsOf, startPod, writesIn } from '../faults/observe.js';
import { LIVE, live } from './upgrade.js';

/**
 * Breaks two pods while two agents run, and then ends the old agent slowly. `upgrade` must leave that one in place.
 * Returns what the new one did meanwhile, and what the pods had from both.
 */
export async function handOver(ns: Namespace, upgrade: () => Promise<unknown>) {
  const [flapping, hanging] = await Promise.all([
    startPod(ns, 'flapping'),
    startPod(ns, 'hanging', { probes: { ready: probe(), live }, gates: ['ready'] }),
  ]);
  await ns.waitForReason('hanging', 'ProbeSucceeded', LIVE);
  const [old, since] = [await cluster.agent.pod(), Date.now()];
  await upgrade();
  await cluster.agent.waitForNewest('to be Ready', isReady);

  await Promise.all([flapping.setMode('503'), hanging.setMode('503')]);
  await ns.waitForReason('flapping', 'ProbeFailed');
  await ns.waitForPod('hanging', 'to restart', (pod) => containerStatus(pod)!.restartCount > 0);
  await ns.waitForReady('hanging');

  // Frozen, it outlives the deletion of its pod, as on a node whose kubelet is slow.
  const { pid } = await new Namespace(cluster, 'nsprobe').mainProcess(old.metadata!.name!, 'agent');
  await cluster.node.kill(pid, 'SIGSTOP');
  await cluster.api.delete(`/api/v1/namespaces/nsprobe/pods/${old.metadata!.name!}`);
  const isOld = ({ name, cgroups }: { name: string; cgroups: string }) => name === 'nsprobe-launch' && cgroups.includes(old.metadata!.uid!);
  await waitFor('the old launcher to end', () => !cluster.node.processes().some(isOld));
  const metrics = await cluster.agent.metrics();
  await cluster.node.kill(pid, 'SIGCONT');

  await flapping.setMode('ok');
  await ns.waitForReady('flapping');
  const writes = await waitFor('the audit log', () => {
    const reasons = reasonsOf(writesIn(ns, { since, pod: 'flapping' }));
    return reasons.at(-1) === 'ProbeSucceeded' && reasons;
  });
  const kills = (await ns.events('hanging')).filter(({ reason, source }) => reason === 'Killing' && source?.component === 'nsprobe');
  await Promise.all(['flapping', 'hanging'].map((name) => ns.deletePod(name)));
  return { attemptsBeside: metrics.sum('nsprobe_probe_total'), helpersBeside: metrics.sum('nsprobe_helpers'), stops: kills.length, writes };
}
