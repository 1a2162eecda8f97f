import type { V1Pod } from '@kubernetes/client-node';
import type { LauncherAddress } from '../../launcher/orders.js';
import { refOf } from '../../pod/metadata.js';
import { podIPsOf, runningIdsOf } from '../../pod/view.js';
import { addressesOf, canonical } from '../../proc/net.js';
import type { Runtime } from '../../runtime/runtime.js';
import { unsupportedPod } from '../../spec/unsupported.js';
import { NoProcessError } from '../../transport/locate.js';
import { messageOf } from '../../util/errors.js';
import { isRunning, nameOf, startHelperIn } from '../shared/node-pods.js';
import { examine, type Finding, skipped } from './finding.js';

/** One pod may have ended since the list was made, which says nothing about the node. */
const PODS_TRIED = 5;

export const POD_NAMESPACE = 'pod namespace';

export async function examineNamespace(
  launcher: LauncherAddress,
  pods: readonly V1Pod[],
  unsupportedRuntimeClasses: readonly string[],
): Promise<Finding> {
  const plan = { unsupportedRuntimeClasses, canStopContainers: false };
  const own = await addressesOf(process.pid);
  const isOwn = (pod: V1Pod): boolean => podIPsOf(pod).some((ip) => own.includes(canonical(ip)));
  const candidates = pods.filter((pod) => isRunning(pod) && !unsupportedPod(pod, plan) && !isOwn(pod));
  if (candidates.length === 0) return skipped(POD_NAMESPACE, 'no other pod with a network of its own runs here');

  const fix = "Check that the node name is this machine's, that hostPID is set, and that the runtime is not a sandbox.";
  return examine(POD_NAMESPACE, fix, async () => {
    let failure = '';
    for (const pod of candidates.slice(0, PODS_TRIED)) {
      try {
        (await startHelperIn(launcher, pod, pods)).stop();
        return `found and entered that of ${nameOf(pod)}`;
      } catch (error) {
        const why = error instanceof NoProcessError ? 'none of its processes is in /proc' : messageOf(error);
        failure ||= `cannot enter ${nameOf(pod)}: ${why}`;
      }
    }
    throw new Error(failure);
  });
}

export async function examineCri(cri: Runtime | undefined, pods: readonly V1Pod[]): Promise<Finding> {
  if (!cri) return skipped('CRI socket', 'none was given; only liveness and startup probes need one');
  const fix = "Give --cri-socket, or the chart's liveness.criSocket, the path of kubelet's containerRuntimeEndpoint.";
  return examine('CRI socket', fix, async () => {
    const runtime = await cri.version();
    // A mirror pod's UID is not the one that the runtime knows.
    const running = pods.filter((pod) => isRunning(pod) && !pod.metadata?.annotations?.['kubernetes.io/config.mirror']);
    if (running.length === 0) return `${runtime} answers`;
    for (const pod of running.slice(0, PODS_TRIED)) {
      const [id = ''] = runningIdsOf(pod);
      if ((await cri.podOfRunning(id)) === refOf(pod).uid) return `${runtime} answers, and runs this node's pods`;
    }
    throw new Error(`${runtime} answers, but does not run this node's pods`);
  });
}
