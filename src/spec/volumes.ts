// What a pod's spec tells of the files in its volumes.
import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { V1KeyToPath, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { remembering } from './remembering.js';

/** A key of a Secret, or else of a ConfigMap. */
export interface VolumeKey {
  readonly secret: string | undefined;
  readonly key: string;
  readonly isOptional: boolean;
}

interface KeyedSource {
  readonly secret?: string | undefined;
  readonly items?: V1KeyToPath[];
  readonly optional?: boolean;
}

interface Contents {
  readonly byPath: Map<string, VolumeKey[]>;
  /** The sources with no items, in which each key is a file of its own name. */
  readonly whole: Omit<VolumeKey, 'key'>[];
  readonly secrets: Set<string | undefined>;
}

/** Linux opens no longer path. */
const MAX_PATH_LENGTH = 4096;

/** A pod's volumes, each indexed once, since its author chooses how many volumes, items and mounts there are. */
export class PodVolumes {
  readonly #byName = new Map<string, V1Volume>();
  readonly #contentsOf = remembering(contentsOf);

  constructor(volumes: readonly V1Volume[] = []) {
    for (const volume of volumes) this.add(volume);
  }

  add(volume: V1Volume): void {
    if (!this.has(volume.name)) this.#byName.set(volume.name, volume);
  }

  has(name: string): boolean {
    return this.#byName.has(name);
  }

  namesSecret(mount: V1VolumeMount, secret: string): boolean {
    return this.#behind(mount)?.secrets.has(secret) ?? false;
  }

  /**
   * The keys that could be at a path beneath a mount: not all, but enough to tell none, one and several apart.
   * Undefined if anything could be there.
   */
  keysAt(path: string, mount: V1VolumeMount): VolumeKey[] | undefined {
    const { mountPath, subPath = '', subPathExpr } = mount;
    const contents = this.#behind(mount);
    if (!contents || subPathExpr || mountPath.length + subPath.length > MAX_PATH_LENGTH) return undefined;
    const inVolume = posix.join(subPath, posix.relative(posix.join('/', mountPath), path));
    const canBeKey = /^[\w.-]+$/.test(inVolume) && inVolume !== '.';
    const unlisted = canBeKey ? contents.whole.map((source) => ({ ...source, key: inVolume })) : [];
    return [...(contents.byPath.get(inVolume) ?? []), ...unlisted];
  }

  #behind({ name }: V1VolumeMount): Contents | undefined {
    const volume = this.#byName.get(name);
    return volume && this.#contentsOf(volume);
  }
}

function contentsOf(volume: V1Volume): Contents | undefined {
  const sources = sourcesOf(volume);
  if (!sources) return undefined;
  const contents: Contents = { byPath: new Map(), whole: [], secrets: new Set() };
  for (const { secret, items = [], optional } of sources) {
    const source = { secret, isOptional: optional === true };
    contents.secrets.add(secret);
    if (items.length === 0) keepTwoThatDiffer(contents.whole, source);
    for (const item of items) {
      const path = posix.normalize(item.path);
      const keys = contents.byPath.get(path) ?? [];
      keepTwoThatDiffer(keys, { ...source, key: item.key });
      contents.byPath.set(path, keys);
    }
  }
  return contents;
}

function keepTwoThatDiffer<T>(kept: T[], item: T): void {
  if (kept.length === 0 || (kept.length === 1 && !isDeepStrictEqual(kept[0], item))) kept.push(item);
}

function sourcesOf({ secret, configMap, projected }: V1Volume): KeyedSource[] | undefined {
  if (secret) return [{ ...secret, secret: secret.secretName }];
  if (configMap) return [configMap];
  const sources = projected?.sources?.map((each) =>
    each.secret ? { ...each.secret, secret: each.secret.name } : each.configMap,
  );
  return sources?.every((source) => source !== undefined) ? sources : undefined;
}
