import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { quote } from '../util/printable.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { includesNamespace } from './namespaces.js';
import { problem } from './problem.js';
import { isSandboxed, usesRelay } from './relay.js';
import type { PlanOptions, Probe, Problem } from './types.js';

const unsupported = (cause: string): Problem => problem('Unsupported', `${cause}: use kubelet's own probe`);

/** Why no probe of this pod can run. */
export function unsupportedPod(pod: Pick<V1Pod, 'metadata' | 'spec'>, options: PlanOptions): Problem | undefined {
  const namespace = pod.metadata?.namespace ?? '';
  if (!includesNamespace(options.namespaces ?? [], namespace)) {
    return unsupported(`the agent's --namespaces leaves out namespace ${quote(namespace)}`);
  }
  if (pod.spec?.hostNetwork) return unsupported("a hostNetwork pod's namespace is the node's, and is never probed");
  if (pod.metadata?.annotations?.['kubernetes.io/config.mirror'] !== undefined) {
    return unsupported("this is a static pod's mirror, whose conditions kubelet ignores");
  }
  if (isSandboxed(pod.spec, options) && !usesRelay(pod.spec, options)) {
    const cause = `runtime class ${quote(pod.spec?.runtimeClassName ?? '')} has a network stack of its own`;
    return problem('Unsupported', `${cause}${wayIn(pod.spec, options)}, or use kubelet's own probe`);
  }
  return undefined;
}

function wayIn(spec: V1PodSpec | undefined, { sandboxes, isOffline }: PlanOptions): string {
  if (!sandboxes) return ': set sandboxes.enabled in the chart and replace the pod';
  if ([...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].some(({ name }) => name === RELAY_CONTAINER)) {
    return `, and ${RELAY_CONTAINER} is no native sidecar: make it an init container with restartPolicy: Always`;
  }
  const fix = isOffline
    ? 'pass --sandboxes if the webhook is to add it'
    : 'replace the pod, so that the webhook adds it';
  return `, and the pod lacks the sidecar ${RELAY_CONTAINER}: ${fix}`;
}

/** Why a liveness or startup probe could not get its container restarted. */
export function unsupportedStop(
  probe: Probe,
  container: V1Container | undefined,
  spec: V1PodSpec | undefined,
  options: PlanOptions,
): Problem | undefined {
  if (probe.type === 'readiness') return undefined;
  const policy = container?.restartPolicy ?? spec?.restartPolicy ?? 'Always';
  if (policy !== 'Always') {
    return unsupported(`${probe.type} needs the restart policy Always, and this container's is ${quote(policy)}`);
  }
  if (options.canStopContainers || probe.dryRun) return undefined;
  const effect = probe.type === 'startup' ? ', so this probe runs and stops no container' : '';
  const fix = "set liveness.enabled in the chart (outside it, --cri-socket), or use kubelet's own probe";
  return problem('Unsupported', `liveness is off on this node${effect}: ${fix}`);
}
