import type { V1Container } from '@kubernetes/client-node';

/** What a group's containers say of one port. */
export interface DeclaredPort {
  readonly number: number;
  /** Undefined if several containers declare it. */
  owner: V1Container | undefined;
  /** Its name stands for other numbers too. */
  isAmbiguous: boolean;
}

/** The containers that a probe may follow. Their ports are indexed once, however many probes ask. */
export class ContainerGroup {
  readonly containers: readonly V1Container[];
  /** Every probe that follows the group holds this same list. */
  readonly names: readonly string[];
  #ports: Map<number | string, DeclaredPort> | undefined;
  #portNames: string[] | undefined;

  constructor(containers: readonly V1Container[], names: readonly string[] = containers.map(({ name }) => name)) {
    this.containers = containers;
    this.names = names;
  }

  get portNames(): readonly string[] {
    return (this.#portNames ??= this.containers.flatMap(({ ports }) => ports?.flatMap(({ name }) => name ?? []) ?? []));
  }

  /** By its name, or by the number of a TCP port. */
  port(key: number | string): DeclaredPort | undefined {
    return (this.#ports ??= indexPorts(this.containers)).get(key);
  }
}

function indexPorts(containers: readonly V1Container[]): Map<number | string, DeclaredPort> {
  const ports = new Map<number | string, DeclaredPort>();
  const declare = (key: number | string, number: number, owner: V1Container): void => {
    const earlier = ports.get(key);
    if (!earlier) ports.set(key, { number, owner, isAmbiguous: false });
    if (earlier && earlier.owner !== owner) earlier.owner = undefined;
    if (earlier && earlier.number !== number) earlier.isAmbiguous = true;
  };
  for (const container of containers) {
    for (const { name, containerPort, protocol } of container.ports ?? []) {
      if (name !== undefined) declare(name, containerPort, container);
      if ((protocol ?? 'TCP') === 'TCP') declare(containerPort, containerPort, container);
    }
  }
  return ports;
}
