// Finds a container's folders in a mount of the node's cgroups, of either version.
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { podOf } from './cgroup.js';

/** In a container, this holds only the container's own cgroup. */
const OWN_MOUNT = '/sys/fs/cgroup';
/** A node with 250 pods has some 1,000 down to the depth of its containers. */
const MAX_FOLDERS_SEARCHED = 10_000;

export type Controller = 'cpu' | 'memory' | 'freezer';

export interface CgroupFolder {
  readonly path: string;
  /** The folder of the pod, which has limits of its own. */
  readonly podPath: string;
  readonly isV2: boolean;
}

export class CgroupTree {
  readonly #root: string;
  readonly #ownMount: string;
  readonly #ownFolders = new Map<string, Promise<string | undefined>>();

  constructor(root: string, ownMount = OWN_MOUNT) {
    this.#root = root;
    this.#ownMount = ownMount;
  }

  /** `cgroupFile` is the text of /proc/PID/cgroup, for one of the container's processes. */
  async folderOf(cgroupFile: string, containerId: string, controller: Controller): Promise<CgroupFolder | undefined> {
    const inV1 = new RegExp(`^\\d+:(?:[^:\\n]*,)?${controller}(?:,[^:\\n]*)?:(.*)$`, 'm').exec(cgroupFile)?.[1];
    const segments = (inV1 ?? /^0::(.*)$/m.exec(cgroupFile)?.[1] ?? '').split('/');
    const container = segments.findIndex((segment) => segment.includes(containerId));
    const pod = segments.slice(0, container + 1).findLastIndex((segment) => podOf(segment) !== undefined);
    if (pod < 0) return undefined;

    const hierarchy = inV1 === undefined ? '' : controller;
    // From within a cgroup namespace, each path is given from the reader's own cgroup.
    const base = segments.includes('..') ? await this.#ownFolderIn(hierarchy) : join(this.#root, hierarchy);
    if (base === undefined) return undefined;
    // Under systemd, crun keeps the processes one level further down. Anything else there was made by the container.
    const end = segments[container + 1] === 'container' ? container + 2 : container + 1;
    const podPath = join(base, ...segments.slice(0, pod + 1));
    return { path: join(base, ...segments.slice(0, end)), podPath, isV2: inV1 === undefined };
  }

  #ownFolderIn(hierarchy: string): Promise<string | undefined> {
    const found = this.#ownFolders.get(hierarchy) ?? this.#search(hierarchy).catch(() => undefined);
    this.#ownFolders.set(hierarchy, found);
    return found;
  }

  /** The namespace hides our cgroup's name, but its folder has the same inode in both mounts. */
  async #search(hierarchy: string): Promise<string | undefined> {
    const root = join(this.#root, hierarchy);
    const [own, top] = await Promise.all([stat(join(this.#ownMount, hierarchy)), stat(root)]);
    if (own.dev !== top.dev || own.ino === top.ino) return undefined;
    const folders = [root];
    for (const folder of folders) {
      const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
      const children = entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
      const stats = await Promise.all(children.map((child) => stat(child).catch(() => undefined)));
      const match = children.find((_, index) => stats[index]?.ino === own.ino);
      if (match !== undefined) return match;
      folders.push(...children.slice(0, MAX_FOLDERS_SEARCHED - folders.length));
    }
    return undefined;
  }
}
