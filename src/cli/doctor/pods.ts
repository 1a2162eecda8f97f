import type { V1Pod } from '@kubernetes/client-node';
import type { LauncherAddress } from '../../launcher/orders.js';
import { PodFiles } from '../../launcher/pod-files.js';
import { Misconfigured } from '../../net/failure.js';
import { isMirror, refOf } from '../../pod/metadata.js';
import { podIPsOf, runningIdsOf } from '../../pod/view.js';
import { CgroupTree } from '../../proc/cgroup-tree.js';
import { addressesOf, canonical } from '../../proc/net.js';
import { UsageReader } from '../../proc/usage.js';
import type { Runtime } from '../../runtime/runtime.js';
import { relayOf } from '../../spec/relay.js';
import { unsupportedPod } from '../../spec/unsupported.js';
import { NoProcessError } from '../../transport/locate.js';
import { systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { SECRETS_FOLDER } from '../../util/secrets-folder.js';
import { isRunning, nameOf, scannerFor, startHelperIn, startRelayIn } from '../shared/node-pods.js';
import { examine, type Finding, skipped } from './finding.js';

/** One pod may have ended since the list was made, which says nothing about the node. */
const PODS_TRIED = 5;

const POD_NAMESPACE = 'pod namespace';
const POD_FILES = 'pod files';
const POD_CGROUPS = 'pod cgroups';

/** Enters a pod, and then looks for its files and its cgroups. `pods` is undefined if an earlier check has failed. */
export async function examinePods(
  launcher: LauncherAddress,
  pods: readonly V1Pod[] | undefined,
  { unsupportedRuntimeClasses, cgroupRoot }: { unsupportedRuntimeClasses: readonly string[]; cgroupRoot: string },
): Promise<Finding[]> {
  const notEntered = [POD_FILES, POD_CGROUPS].map((name) => skipped(name, 'needs a pod that it can enter'));
  if (!pods) return [skipped(POD_NAMESPACE, 'needs the checks above to pass'), ...notEntered];
  const candidates = await podsToTry(pods, unsupportedRuntimeClasses);
  const namespace = await examineNamespace(launcher, candidates, pods);
  if (namespace.status !== 'ok') return [namespace, ...notEntered];
  return [
    namespace,
    await examineFiles(launcher, candidates, pods),
    await examineCgroups(cgroupRoot, candidates, pods),
  ];
}

/** The running pods that nsprobe could probe, other than its own. */
async function podsToTry(pods: readonly V1Pod[], unsupportedRuntimeClasses: readonly string[]): Promise<V1Pod[]> {
  const plan = { unsupportedRuntimeClasses, canStopContainers: false };
  const own = await addressesOf(process.pid);
  const isOwn = (pod: V1Pod): boolean => podIPsOf(pod).some((ip) => own.includes(canonical(ip)));
  return pods
    .filter((pod) => isRunning(pod) && !unsupportedPod(pod, plan) && !relayOf(pod.spec) && !isOwn(pod))
    .slice(0, PODS_TRIED);
}

async function examineNamespace(
  launcher: LauncherAddress,
  candidates: readonly V1Pod[],
  pods: readonly V1Pod[],
): Promise<Finding> {
  if (candidates.length === 0) return skipped(POD_NAMESPACE, 'no other pod with a network of its own runs here');
  const fix = "Check that the node name is this machine's, that hostPID is set, and that the runtime is not a sandbox.";
  return examine(POD_NAMESPACE, fix, () =>
    inAnyOf(candidates, async (pod) => {
      (await startHelperIn(launcher, pod, pods)).stop();
      return `found and entered that of ${nameOf(pod)}`;
    }),
  );
}

function examineFiles(
  launcher: LauncherAddress,
  candidates: readonly V1Pod[],
  pods: readonly V1Pod[],
): Promise<Finding> {
  return examine(POD_FILES, 'Until then, no probe that uses a secret can run.', () =>
    inAnyOf(candidates, async (pod) => {
      const files = new PodFiles(refOf(pod).uid, scannerFor(pods), launcher, systemClock);
      // To be told that the file is missing takes all that reading one does.
      await files.read(runningIdsOf(pod)[0] ?? '', 'no-such-file').catch((error: unknown) => {
        if (!(error instanceof Misconfigured)) throw error;
      });
      return `looked beneath ${SECRETS_FOLDER} in ${nameOf(pod)}, as its user`;
    }),
  );
}

/** Probes work without them, so this never fails. */
async function examineCgroups(root: string, candidates: readonly V1Pod[], pods: readonly V1Pod[]): Promise<Finding> {
  const [scanner, tree] = [scannerFor(pods), new CgroupTree(root)];
  for (const pod of candidates) {
    const usage = await new UsageReader(refOf(pod).uid, scanner, tree).read(runningIdsOf(pod)[0] ?? '');
    if (usage?.threads.length) return { name: POD_CGROUPS, status: 'ok', message: `read those of ${nameOf(pod)}` };
  }
  return skipped(
    POD_CGROUPS,
    `none can be read beneath ${root}, so most timeouts get no cause: see the chart's readCgroups`,
  );
}

/** Gives what `act` found in the first pod where it works, or throws the first failure. */
async function inAnyOf(pods: readonly V1Pod[], act: (pod: V1Pod) => Promise<string>): Promise<string> {
  let failure = '';
  for (const pod of pods) {
    try {
      return await act(pod);
    } catch (error) {
      const why = error instanceof NoProcessError ? 'none of its processes is in /proc' : messageOf(error);
      failure ||= `cannot enter ${nameOf(pod)}: ${why}`;
    }
  }
  throw new Error(failure);
}

export async function examineRelay(launcher: LauncherAddress, pods: readonly V1Pod[]): Promise<Finding> {
  const relayed = pods.filter((pod) => isRunning(pod) && relayOf(pod.spec)).slice(0, PODS_TRIED);
  if (relayed.length === 0) return skipped('pod relay', 'no pod with the sidecar runs here');
  return examine('pod relay', 'Until then, no sandboxed pod is probed.', () =>
    inAnyOf(relayed, async (pod) => {
      (await startRelayIn(launcher, pod)).stop();
      return `opened a stream to that of ${nameOf(pod)}`;
    }),
  );
}

export async function examineCri(cri: Runtime | undefined, pods: readonly V1Pod[]): Promise<Finding> {
  if (!cri) return skipped('CRI socket', 'none was given; only liveness and startup probes need one');
  const fix = "Give --cri-socket, or the chart's liveness.criSocket, the path of kubelet's containerRuntimeEndpoint.";
  return examine('CRI socket', fix, async () => {
    const runtime = await cri.version();
    // A mirror pod's UID is not the one that the runtime knows.
    const running = pods.filter((pod) => isRunning(pod) && !isMirror(pod));
    if (running.length === 0) return `${runtime} answers`;
    for (const pod of running.slice(0, PODS_TRIED)) {
      const [id = ''] = runningIdsOf(pod);
      if ((await cri.podOfRunning(id)) === refOf(pod).uid) return `${runtime} answers, and runs this node's pods`;
    }
    throw new Error(`${runtime} answers, but does not run this node's pods`);
  });
}
