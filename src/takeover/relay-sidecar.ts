// The sidecar that a sandboxed pod is given, so that it can be probed.
import { posix } from 'node:path';
import type { V1Container, V1Pod, V1PodSpec, V1ResourceRequirements, V1VolumeMount } from '@kubernetes/client-node';
import { allContainers } from '../pod/metadata.js';
import { longRunningContainers } from '../spec/containers.js';
import { LIMITS } from '../spec/limits.js';
import { isSandboxed } from '../spec/relay.js';
import type { PlanOptions } from '../spec/types.js';
import { unsupportedPod } from '../spec/unsupported.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { SECRETS_FOLDER } from '../util/secrets-folder.js';
import { extended, withSpec } from './edits.js';

const RESOURCES = { cpu: '50m', memory: '32Mi' } as const;
/** That of nsprobe's other unprivileged pods. */
const DEFAULT_USER = 61974;
/** As many as all of a pod's probes can need. */
const MAX_MOUNTS = LIMITS.probesPerPod * LIMITS.filesPerProbe;

export interface RelayOptions {
  readonly plan: PlanOptions;
  /** nsprobe's own. Absent while sandboxes are off. */
  readonly relayImage?: string | undefined;
}

/** Gives the pod itself unless the sidecar is all that it lacks to be probed. */
export function withRelay(pod: V1Pod, { plan, relayImage: image }: RelayOptions): V1Pod {
  const { spec } = pod;
  if (!image || !spec || !isSandboxed(spec, plan)) return pod;
  if (allContainers(pod).some(({ name }) => name === RELAY_CONTAINER)) return pod;
  const relayed = withSpec(pod, { initContainers: extended(spec.initContainers, [sidecarFor(spec, image)]) });
  return unsupportedPod(relayed, plan) ? pod : relayed;
}

function sidecarFor(spec: V1PodSpec, image: string): V1Container {
  // A policy may have chosen the pod's user, and would refuse another.
  const podsUser = spec.containers[0]?.securityContext?.runAsUser ?? spec.securityContext?.runAsUser;
  return {
    name: RELAY_CONTAINER,
    image,
    // Every node that has an agent has the image.
    imagePullPolicy: 'IfNotPresent',
    command: ['nsprobe-relay', 'idle'],
    restartPolicy: 'Always',
    // A pod's own resources are for all its containers, and may have no room for more.
    resources: spec.resources ? {} : resourcesLike(spec.containers),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: podsUser === undefined || podsUser === 0 ? DEFAULT_USER : podsUser,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    },
    volumeMounts: secretMountsOf(spec),
  };
}

/** It sets just what all the others set, so the pod keeps its QoS class and its limits, and quotas and autoscalers work. */
function resourcesLike(containers: readonly V1Container[]): V1ResourceRequirements {
  const setByAll = (kind: 'requests' | 'limits'): Record<string, string> =>
    Object.fromEntries(
      Object.entries(RESOURCES).filter(([name]) => containers.every(({ resources }) => resources?.[kind]?.[name])),
    );
  return { requests: setByAll('requests'), limits: setByAll('limits') };
}

/** Only of volumes that a probe may read whatever its container's user, since the relay may run as another. */
function secretMountsOf(spec: V1PodSpec): V1VolumeMount[] {
  const own = spec.volumes?.filter(({ secret, configMap, projected }) => secret ?? configMap ?? projected);
  const names = new Set(own?.map(({ name }) => name));
  const candidates = longRunningContainers(spec)
    .flatMap((container) =>
      (container.volumeMounts ?? []).map((mount) => ({
        container,
        mount,
        folder: posix.join('/', mount.mountPath, '/'),
      })),
    )
    .filter(
      ({ mount, folder }) => names.has(mount.name) && !mount.subPathExpr && folder.startsWith(`${SECRETS_FOLDER}/`),
    )
    .slice(0, MAX_MOUNTS);

  const taken: typeof candidates = [];
  for (const candidate of candidates) {
    // No mount point can be made in a read-only volume, and a sidecar that cannot start would hold up the whole pod.
    const collides = ({ container, folder }: typeof candidate): boolean =>
      folder === candidate.folder ||
      (container !== candidate.container &&
        (folder.startsWith(candidate.folder) || candidate.folder.startsWith(folder)));
    if (!taken.some(collides)) taken.push(candidate);
  }
  return taken.map(({ mount: { name, mountPath, subPath } }) => ({ name, mountPath, subPath, readOnly: true }));
}
