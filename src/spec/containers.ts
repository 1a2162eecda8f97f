import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import type { Field } from './field.js';
import { listOf, quote } from './problem.js';
import type { Probe } from './types.js';

export type Placement = Pick<Probe, 'port' | 'containers'>;

/** Finds the port's number and the containers that a probe follows. */
export type Placer = (port: number | string, fields: { port: Field; container: Field }) => Placement;

/** The regular containers and the native sidecars. */
export function longRunningContainers(spec: V1PodSpec | undefined): V1Container[] {
  const sidecars = spec?.initContainers?.filter((container) => container.restartPolicy === 'Always');
  return [...(spec?.containers ?? []), ...(sidecars ?? [])];
}

export function placeInPod(spec: V1PodSpec | undefined): Placer {
  return (port, fields) => {
    const candidates = candidatesFor(fields.container, spec);
    const number = typeof port === 'number' ? port : numberOfPort(port, candidates, fields.port);
    const declaring = candidates.filter(({ ports }) =>
      ports?.some((declared) =>
        typeof port === 'string'
          ? declared.name === port
          : declared.containerPort === port && (declared.protocol ?? 'TCP') === 'TCP',
      ),
    );
    return { port: number, containers: (declaring.length === 1 ? declaring : candidates).map(({ name }) => name) };
  };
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
  const mend = names.length > 0 ? `use a number or one of ${listOf(names)}` : 'use a number';
  field.fail(`no port is named ${quote(name)} in ${listOf(containers.map((container) => container.name))}: ${mend}`);
}
