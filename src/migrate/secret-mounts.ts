import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { V1Container, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { mountOver } from '../spec/containers.js';
import { keysIn, pathInVolume } from '../spec/volumes.js';
import { fullPath, SECRETS_FOLDER } from '../util/secrets-folder.js';
import { throwUnconvertible } from './unconvertible.js';

export interface SecretKey {
  readonly name: string;
  readonly key: string;
}

/** Finds the Secrets behind one container's files, and works out the volumes and mounts that a probe needs. */
export class SecretMounts {
  readonly newVolumes: V1Volume[] = [];
  readonly newMounts: V1VolumeMount[] = [];
  readonly #container: V1Container;
  readonly #volumes: readonly V1Volume[];

  constructor(container: V1Container, volumes: readonly V1Volume[] = []) {
    this.#container = container;
    this.#volumes = volumes;
  }

  /** The key that is sure to be at a path in the container. */
  sourceOf(path: string): SecretKey | undefined {
    const mount = path.startsWith('/') ? mountOver(posix.normalize(path), this.#withNewMounts()) : undefined;
    const volume = [...this.#volumes, ...this.newVolumes].find(({ name }) => name === mount?.name);
    if (!mount || !volume || mount.subPathExpr) return undefined;
    const [first, ...others] = keysIn(volume, pathInVolume(path, mount)) ?? [];
    const isSure = first?.isOptional === false && others.every((other) => isDeepStrictEqual(other, first));
    return isSure && first.secret ? { name: first.secret, key: first.key } : undefined;
  }

  /** Gives a path, relative to /run/nsprobe, at which the container has that key, and no other with it. */
  fileFor(source: SecretKey): string {
    const suppliesIt = (file: string): boolean => {
      const found = this.sourceOf(fullPath(file));
      return found?.name === source.name && found.key === source.key;
    };
    const folders = (this.#withNewMounts().volumeMounts ?? [])
      .map(({ mountPath }) => posix.relative(SECRETS_FOLDER, posix.join('/', mountPath)))
      .filter((folder) => !folder.startsWith('..'));
    const present = folders.map((folder) => posix.join(folder, source.key)).find(suppliesIt);
    if (present) return present;
    // A Secret's volume is read-only, so no mount point can be made inside it.
    if (folders.includes(''))
      throwUnconvertible(`${SECRETS_FOLDER} is mounted already: add the password's key to that volume`);

    const folder = freeName(source.name, new Set(folders.map((each) => each.split('/')[0])));
    this.newMounts.push({ name: this.#volumeFor(source), mountPath: fullPath(folder), readOnly: true });
    return `${folder}/${source.key}`;
  }

  #volumeFor({ name: secretName, key }: SecretKey): string {
    const base = `nsprobe-${secretName.replaceAll('.', '-')}`.slice(0, 56).replace(/-+$/, '');
    const name = freeName(base, new Set([...this.#volumes, ...this.newVolumes].map((volume) => volume.name)));
    this.newVolumes.push({ name, secret: { secretName, items: [{ key, path: key }] } });
    return name;
  }

  #withNewMounts(): V1Container {
    return { ...this.#container, volumeMounts: [...(this.#container.volumeMounts ?? []), ...this.newMounts] };
  }
}

function freeName(base: string, taken: ReadonlySet<string | undefined>): string {
  let name = base;
  for (let count = 2; taken.has(name); count++) name = `${base}-${count}`;
  return name;
}
