// The sidecar through which a sandboxed pod is probed, as a pod's spec shows it.
import { posix } from 'node:path';
import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { secretFilesOf } from '../probes/secrets.js';
import { quote } from '../util/printable.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { fullPath } from '../util/secrets-folder.js';
import type { PodContainers } from './containers.js';
import { problem } from './problem.js';
import type { PlanOptions, Probe, Problem } from './types.js';

export function isRelay({ name, restartPolicy }: V1Container): boolean {
  return name === RELAY_CONTAINER && restartPolicy === 'Always';
}

export function relayOf(spec: V1PodSpec | undefined): V1Container | undefined {
  return spec?.initContainers?.find(isRelay);
}

/** The sidecar decides, and not the runtime class: a sandbox can be a node's default. */
export function usesRelay(spec: V1PodSpec | undefined, { sandboxes }: Pick<PlanOptions, 'sandboxes'>): boolean {
  return sandboxes === true && relayOf(spec) !== undefined;
}

/** Its runtime class has a network stack of its own. */
export function isSandboxed(spec: V1PodSpec | undefined, { unsupportedRuntimeClasses }: PlanOptions): boolean {
  const runtimeClass = spec?.runtimeClassName?.toLowerCase() ?? '';
  return unsupportedRuntimeClasses.some((part) => part && runtimeClass.includes(part));
}

/** The relay reads a probe's files in its own container, where they must be what they are in the app's. */
export function filesOutOfReach(probe: Probe, relay: V1Container, containers: PodContainers): Problem | undefined {
  const holder = containers.named(probe.secretsIn);
  if (!holder) return undefined;
  for (const path of secretFilesOf(probe.handler).map(fullPath)) {
    const [own, relays] = [holder, relay].map((container) => containers.mountsOf(container).over(path));
    const isSame =
      own &&
      relays?.name === own.name &&
      posix.resolve('/', relays.mountPath) === posix.resolve('/', own.mountPath) &&
      (relays.subPath ?? '') === (own.subPath ?? '') &&
      !own.subPathExpr;
    if (!isSame) {
      const cause = `in a sandbox, ${quote(path)} is read in ${RELAY_CONTAINER}, where it is not mounted as in container ${holder.name}`;
      const fix =
        'use a Secret, ConfigMap or projected volume with no subPathExpr, in a folder that no other container has, or write the sidecar yourself';
      return problem('InvalidProbe', `${cause}: ${fix}`);
    }
    // Such a mount is renewed only when its own container restarts, so the relay's could fall behind the app's for good.
    if (own.subPath && probe.type !== 'readiness') {
      return problem(
        'InvalidProbe',
        `in a sandbox, a ${probe.type} probe cannot use ${quote(path)}, which is mounted by subPath: mount its folder`,
      );
    }
  }
  return undefined;
}
