import { posix } from 'node:path';
import type { V1VolumeMount } from '@kubernetes/client-node';

/** One container's mounts, indexed once, since a pod's author chooses how many there are. */
export class MountTable {
  /** By folder, with a slash at each end. Of two mounts on one folder, the later hides the earlier. */
  readonly byFolder: ReadonlyMap<string, V1VolumeMount>;
  /** Of the folders, longest first. */
  readonly #lengths: readonly number[];

  constructor(mounts: readonly V1VolumeMount[] = []) {
    this.byFolder = new Map(mounts.map((mount) => [posix.join('/', mount.mountPath, '/'), mount]));
    const lengths = new Set(Array.from(this.byFolder.keys(), ({ length }) => length));
    this.#lengths = [...lengths].sort((a, b) => b - a);
  }

  /** The mount that decides what is at a path in the container: the deepest one at or above it. */
  over(path: string): V1VolumeMount | undefined {
    const folder = `${path}/`;
    for (const length of this.#lengths) {
      const mount = folder[length - 1] === '/' && this.byFolder.get(folder.slice(0, length));
      if (mount) return mount;
    }
    return undefined;
  }
}
