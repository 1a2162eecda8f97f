// What a pod's spec tells of the files in its volumes.
import { posix } from 'node:path';
import type { V1KeyToPath, V1Volume, V1VolumeMount } from '@kubernetes/client-node';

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

export function pathInVolume(path: string, { mountPath, subPath = '' }: V1VolumeMount): string {
  return posix.join(subPath, posix.relative(posix.join('/', mountPath), path));
}

/** The keys that could be at a path in a volume. Undefined if the volume is of a kind that could hold anything. */
export function keysIn(volume: V1Volume, path: string): VolumeKey[] | undefined {
  return sourcesOf(volume)?.flatMap(({ secret, items = [], optional }) => {
    const listed = items.filter((item) => posix.normalize(item.path) === path).map(({ key }) => key);
    // With no items, each key is a file of its own name.
    const keys = items.length === 0 && /^[\w.-]+$/.test(path) && path !== '.' ? [path] : listed;
    return keys.map((key) => ({ secret, key, isOptional: optional === true }));
  });
}

function sourcesOf({ secret, configMap, projected }: V1Volume): KeyedSource[] | undefined {
  if (secret) return [{ ...secret, secret: secret.secretName }];
  if (configMap) return [configMap];
  const sources = projected?.sources?.map((each) =>
    each.secret ? { ...each.secret, secret: each.secret.name } : each.configMap,
  );
  return sources?.every((source) => source !== undefined) ? sources : undefined;
}
