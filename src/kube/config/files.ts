// Reads and merges kubeconfig files by kubectl's rules: the first file that sets a name, or the current context, wins.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { codeOf, messageOf } from '../../util/errors.js';
import { printable, quote } from '../../util/printable.js';
import { parseDocuments } from '../../yaml/documents.js';
import { ManifestError } from '../../yaml/located.js';
import { decodeSource } from '../../yaml/source.js';
import { inShape, KUBECONFIG } from './shape.js';
import { type Cluster, KubeconfigError, type Selection, type User } from './types.js';

interface Context {
  readonly cluster?: string;
  readonly user?: string;
  readonly namespace?: string;
}

interface Kubeconfig {
  readonly 'current-context'?: string;
  readonly clusters?: { name?: string; cluster?: Cluster }[];
  readonly users?: { name?: string; user?: User }[];
  readonly contexts?: { name?: string; context?: Context }[];
}

/** Undefined if the files choose no context. */
export function selectFrom(paths: readonly string[], wanted: string | undefined): Selection | undefined {
  const files = paths.map((path) => ({ folder: dirname(resolve(path)), ...read(path) }));
  const name = wanted || files.map((file) => file['current-context']).find(Boolean);
  if (!name) return undefined;

  const contexts = files.flatMap((file) => file.contexts ?? []);
  const { context = {} } = contexts.find((entry) => entry.name === name) ?? missing('context', name);
  const clusters = files.flatMap(({ folder, clusters = [] }) => clusters.map((entry) => ({ folder, ...entry })));
  const users = files.flatMap(({ folder, users = [] }) => users.map((entry) => ({ folder, ...entry })));
  const ofCluster = clusters.find((entry) => entry.name === context.cluster) ?? missing('cluster', context.cluster);
  // kubectl goes on without a user that it cannot find.
  const { folder = '', user = {} } = users.find((entry) => entry.name === context.user) ?? {};
  const exec = user.exec?.command?.includes('/') ? withPaths(user.exec, folder, ['command']) : user.exec;
  return {
    context: name,
    cluster: withPaths(ofCluster.cluster ?? {}, ofCluster.folder, ['certificate-authority']),
    user: { ...withPaths(user, folder, ['tokenFile', 'client-certificate', 'client-key']), exec },
    namespace: context.namespace || 'default',
  };
}

function read(path: string): Kubeconfig {
  try {
    const file = inShape(firstValueIn(decodeSource(readFileSync(path)).text), KUBECONFIG, '') as Kubeconfig;
    for (const list of [file.clusters, file.users, file.contexts]) requireDistinct(list?.map(({ name }) => name));
    return file;
  } catch (error) {
    const line = error instanceof ManifestError ? `:${error.line}` : '';
    const cause = codeOf(error) === 'ENOENT' ? 'no such file' : messageOf(error);
    throw new KubeconfigError(printable(`cannot read the kubeconfig ${path}${line}: ${cause}`));
  }
}

function firstValueIn(text: string): unknown {
  for (const { root } of parseDocuments(text)) if (!root.isNull) return root.value;
  return {};
}

function requireDistinct(names: (string | undefined)[] = []): void {
  const seen = new Set<string | undefined>();
  for (const name of names) {
    if (seen.has(name)) throw new KubeconfigError(`the name ${quote(name ?? '')} is given twice: keep one`);
    seen.add(name);
  }
}

function missing(kind: 'context' | 'cluster', name = ''): never {
  throw new KubeconfigError(`the kubeconfig has no ${kind} ${quote(name)}: see kubectl config get-${kind}s`);
}

/** A path is relative to the file that holds it. */
function withPaths<T extends object>(entry: T, folder: string, keys: readonly (keyof T)[]): T {
  const paths = keys.flatMap((key) => (entry[key] ? [[key, resolve(folder, entry[key] as string)] as const] : []));
  return { ...entry, ...Object.fromEntries(paths) };
}
