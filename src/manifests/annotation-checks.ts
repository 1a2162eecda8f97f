// Mistakes in an annotation that the agent accepts, and meets only when it probes.
import { secretFilesOf } from '../probes/secrets.js';
import type { PodContainers } from '../spec/containers.js';
import type { Probe } from '../spec/types.js';
import type { PodVolumes } from '../spec/volumes.js';
import { printable, quote } from '../util/printable.js';
import { fullPath } from '../util/secrets-folder.js';

/** A message for each of a probe's files that no mount can supply. */
export function unmountedIn({ handler, secretsIn }: Probe, containers: PodContainers, volumes: PodVolumes): string[] {
  const container = containers.named(secretsIn);
  if (!container) return [];
  return secretFilesOf(handler)
    .map(fullPath)
    .flatMap((path) => {
      const mount = containers.mountsOf(container).over(path);
      if (!mount) return `container ${quote(container.name)} mounts nothing that holds ${path}: mount a Secret there`;
      // Nothing is known of a StatefulSet's claims, which are not among the template's volumes.
      const isMissing = volumes.keysAt(path, mount)?.length === 0;
      return isMissing ? `volume ${quote(mount.name)} has no key at ${path}: check its items and the mountPath` : [];
    });
}

export function unexpandedIn(annotation: string): string[] {
  const [variable] = /\$\([a-z_][\w.-]*\)/i.exec(annotation.replace(/(^|\s)#.*/g, '')) ?? [];
  if (!variable) return [];
  return [`nothing expands ${printable(variable, 80)} in an annotation: write the value, or name a file that holds it`];
}
