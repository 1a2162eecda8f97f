import { posix } from 'node:path';
import type { V1Container, V1PodSpec, V1VolumeMount } from '@kubernetes/client-node';
import { quote } from '../util/printable.js';
import { fullPath, SECRETS_FOLDER } from '../util/secrets-folder.js';
import type { Field } from './field.js';
import { listOf } from './problem.js';
import type { Probe } from './types.js';

export type Placement = Pick<Probe, 'port' | 'containers' | 'secretsIn'>;

/** Finds the port's number, the containers that a probe follows, and the one that holds its `files`. */
export type Placer = (
  port: number | string,
  fields: { port: Field; container: Field },
  files?: readonly string[],
) => Placement;

/** The regular containers and the native sidecars. */
export function longRunningContainers(spec: V1PodSpec | undefined): V1Container[] {
  const sidecars = spec?.initContainers?.filter((container) => container.restartPolicy === 'Always');
  return [...(spec?.containers ?? []), ...(sidecars ?? [])];
}

export function placeInPod(spec: V1PodSpec | undefined): Placer {
  return (port, fields, files = []) => {
    const candidates = candidatesFor(fields.container, spec);
    const number = typeof port === 'number' ? port : numberOfPort(port, candidates, fields.port);
    const declaring = candidates.filter(({ ports }) =>
      ports?.some((declared) =>
        typeof port === 'string'
          ? declared.name === port
          : declared.containerPort === port && (declared.protocol ?? 'TCP') === 'TCP',
      ),
    );
    const followed = declaring.length === 1 ? declaring : candidates;
    const secretsIn = files.length > 0 ? holderOf(files, followed, fields.container) : undefined;
    return { port: number, containers: followed.map(({ name }) => name), secretsIn };
  };
}

/** The mount that decides what is at a path in the container: the deepest one at or above it. */
export function mountOver(path: string, { volumeMounts = [] }: V1Container): V1VolumeMount | undefined {
  const folderOf = ({ mountPath }: V1VolumeMount): string => posix.join('/', mountPath, '/');
  const above = volumeMounts.filter((mount) => `${path}/`.startsWith(folderOf(mount)));
  return above.sort((a, b) => folderOf(a).length - folderOf(b).length).at(-1);
}

function holderOf(files: readonly string[], followed: readonly V1Container[], field: Field): string {
  const mountsAll = (container: V1Container): boolean => files.every((file) => mountOver(fullPath(file), container));
  const holder = followed.length === 1 ? followed[0] : followed.find(mountsAll);
  return (
    holder?.name ??
    field.fail(`no container mounts the probe's files beneath ${SECRETS_FOLDER}: name the one that has them`)
  );
}

function candidatesFor(field: Field, spec: V1PodSpec | undefined): V1Container[] {
  const all = longRunningContainers(spec);
  if (all.length === 0) field.fail('the pod has no containers: add one');
  const name = field.text()?.trim();
  if (!name) return all;
  const named = all.find((container) => container.name === name);
  if (named) return [named];
  const isInit = spec?.initContainers?.some((container) => container.name === name);
  const cause = isInit ? 'is an init container that runs to its end' : 'is not a container of this pod';
  field.fail(`${quote(name)} ${cause}: use one of ${listOf(all.map((container) => container.name))}`);
}

function numberOfPort(name: string, containers: readonly V1Container[], field: Field): number {
  const ports = containers.flatMap((container) => container.ports ?? []);
  const [number, other] = new Set(ports.filter((port) => port.name === name).map((port) => port.containerPort));
  if (other !== undefined) field.fail(`several containers have a port named ${quote(name)}: set container`);
  if (number !== undefined) return number;
  const names = ports.flatMap((port) => port.name ?? []);
  const fix = names.length > 0 ? `use a number or one of ${listOf(names)}` : 'use a number';
  field.fail(`no port is named ${quote(name)} in ${listOf(containers.map((container) => container.name))}: ${fix}`);
}
