// Mistakes in an annotation that the agent accepts, and meets only when it probes.
import type { V1PodSpec } from '@kubernetes/client-node';
import { secretFilesOf } from '../probes/secrets.js';
import { longRunningContainers, mountOver } from '../spec/containers.js';
import type { Probe } from '../spec/types.js';
import { keysIn, pathInVolume } from '../spec/volumes.js';
import { printable, quote } from '../util/printable.js';
import { fullPath } from '../util/secrets-folder.js';

/** A message for each of a probe's files that no mount can supply. */
export function unmountedIn({ handler, secretsIn }: Probe, spec: V1PodSpec | undefined): string[] {
  const container = longRunningContainers(spec).find(({ name }) => name === secretsIn);
  if (!container) return [];
  return secretFilesOf(handler)
    .map(fullPath)
    .flatMap((path) => {
      const mount = mountOver(path, container);
      if (!mount) return `container ${quote(container.name)} mounts nothing that holds ${path}: mount a Secret there`;
      // A StatefulSet's claims are not among the template's volumes.
      const volume = spec?.volumes?.find(({ name }) => name === mount.name);
      const isMissing = volume && !mount.subPathExpr && keysIn(volume, pathInVolume(path, mount))?.length === 0;
      return isMissing ? `volume ${quote(mount.name)} has no key at ${path}: check its items and the mountPath` : [];
    });
}

export function unexpandedIn(annotation: string): string[] {
  const [variable] = /\$\([a-z_][\w.-]*\)/i.exec(annotation.replace(/(^|\s)#.*/g, '')) ?? [];
  if (!variable) return [];
  return [`nothing expands ${printable(variable, 80)} in an annotation: write the value, or name a file that holds it`];
}
