import type { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { quote } from '../util/printable.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';
import { fullPath, SECRETS_FOLDER } from '../util/secrets-folder.js';
import { ContainerGroup } from './container-group.js';
import type { Field } from './field.js';
import { MountTable } from './mounts.js';
import { listOf } from './problem.js';
import { remembering } from './remembering.js';
import type { Probe } from './types.js';

export type Placement = Pick<Probe, 'port' | 'containers' | 'isPortAnothers' | 'secretsIn'>;

/** Finds the port's number, the containers that a probe follows, and the one that holds its `files`. */
export type Placer = (
  port: number | string,
  fields: { port: Field; container: Field },
  files?: readonly string[],
) => Placement;

/** The regular containers and the native sidecars. nsprobe's relay is no part of the app, so no probe follows it. */
export function longRunningContainers(spec: V1PodSpec | undefined): V1Container[] {
  const sidecars = spec?.initContainers?.filter(
    (container) => container.restartPolicy === 'Always' && container.name !== RELAY_CONTAINER,
  );
  return [...(spec?.containers ?? []), ...(sidecars ?? [])];
}

export function placeInPod(spec: V1PodSpec | undefined): Placer {
  return new PodContainers(spec).place;
}

/** A pod's long-running containers. It may have thousands, so they are indexed once for all of its probes. */
export class PodContainers {
  readonly mountsOf = remembering(({ volumeMounts }: V1Container) => new MountTable(volumeMounts));
  readonly #spec: V1PodSpec | undefined;
  readonly #all: ContainerGroup;
  readonly #alone = remembering((container: V1Container) => new ContainerGroup([container]));
  #byName: Map<string, V1Container> | undefined;

  /** A probe may outlive its plan. So that each does not keep a list of names of its own, `earlier` ones are reused. */
  constructor(spec: V1PodSpec | undefined, earlier: Iterable<Probe> = []) {
    const containers = longRunningContainers(spec);
    const namesAll = (names: readonly string[]): boolean =>
      names.length === containers.length && containers.every(({ name }, index) => name === names[index]);
    this.#spec = spec;
    this.#all = new ContainerGroup(containers, Array.from(earlier, (probe) => probe.containers).find(namesAll));
  }

  named(name: string | undefined): V1Container | undefined {
    // Reversed, so that the first of a repeated name wins.
    this.#byName ??= new Map(this.#all.containers.toReversed().map((container) => [container.name, container]));
    return name === undefined ? undefined : this.#byName.get(name);
  }

  readonly place: Placer = (port, fields, files = []) => {
    const candidates = this.#candidatesFor(fields.container);
    const number = typeof port === 'number' ? port : numberOfPort(port, candidates, fields.port);
    const owner = candidates.containers.length > 1 ? candidates.port(port)?.owner : undefined;
    const followed = owner ? this.#alone(owner) : candidates;
    const secretsIn = files.length > 0 ? this.#holderOf(files, followed, fields.container) : undefined;
    const isPortAnothers = followed.port(number) === undefined && this.#all.port(number) !== undefined;
    return { port: number, containers: followed.names, secretsIn, ...(isPortAnothers && { isPortAnothers }) };
  };

  #holderOf(files: readonly string[], { containers }: ContainerGroup, field: Field): string {
    const paths = files.map(fullPath);
    const mountsAll = (container: V1Container): boolean =>
      Boolean(container.volumeMounts?.length) && paths.every((path) => this.mountsOf(container).over(path));
    const holder = containers.length === 1 ? containers[0] : containers.find(mountsAll);
    return (
      holder?.name ??
      field.fail(`no container mounts the probe's files beneath ${SECRETS_FOLDER}: name the one that has them`)
    );
  }

  #candidatesFor(field: Field): ContainerGroup {
    if (this.#all.containers.length === 0) field.fail('the pod has no containers: add one');
    const name = field.text()?.trim();
    if (!name) return this.#all;
    const named = this.named(name);
    if (named) return this.#alone(named);
    const isInit = this.#spec?.initContainers?.some((container) => container.name === name);
    const cause = isInit ? 'is an init container that runs to its end' : 'is not a container of this pod';
    field.fail(`${quote(name)} ${cause}: use one of ${listOf(this.#all.names)}`);
  }
}

function numberOfPort(name: string, group: ContainerGroup, field: Field): number {
  const declared = group.port(name);
  if (declared?.isAmbiguous) field.fail(`several containers have a port named ${quote(name)}: set container`);
  if (declared) return declared.number;
  const fix = group.portNames.length > 0 ? `use a number or one of ${listOf(group.portNames)}` : 'use a number';
  field.fail(`no port is named ${quote(name)} in ${listOf(group.names)}: ${fix}`);
}
