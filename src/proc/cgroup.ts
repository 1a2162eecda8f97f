const CONTAINER_SEGMENT = /(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$/;
/** The systemd driver writes the UID with underscores. */
const POD_SEGMENT = /(?:^|[/-])pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})/;

/** A pod's status can name any container, so an ID means something only with the pod whose cgroup holds it. */
export interface ContainerRef {
  readonly podUid: string;
  readonly containerId: string;
}

type KnownIds = Pick<ReadonlySet<string>, 'has'>;

export function keyOf({ podUid, containerId }: ContainerRef): string {
  return `${podUid} ${containerId}`;
}

/**
 * Which of this node's containers a process belongs to, from the text of /proc/PID/cgroup. The outermost known ID below
 * a pod's cgroup counts, as whatever lies below it was made by the container. Hierarchies that disagree give no answer.
 */
export function containerOf(cgroupFile: string, known: KnownIds): ContainerRef | undefined {
  let found: ContainerRef | undefined;
  for (const line of cgroupFile.split('\n')) {
    const container = outermostContainer(line, known);
    if (container && found && keyOf(container) !== keyOf(found)) return undefined;
    found ??= container;
  }
  return found;
}

/** The UID of the pod that a process belongs to, whether or not it is in one of the pod's containers. */
export function podOf(cgroupFile: string): string | undefined {
  return POD_SEGMENT.exec(cgroupFile)?.[1]?.replaceAll('_', '-');
}

/** Cgroup v1 shows a main thread that has ended at the root, even while other threads of its process run. */
export function mayHideContainer(cgroupFile: string): boolean {
  return /^\d+:[^:\n]+:\/$/m.test(cgroupFile) && !/[0-9a-f]{64}/.test(cgroupFile);
}

function outermostContainer(line: string, known: KnownIds): ContainerRef | undefined {
  let podUid: string | undefined;
  for (const segment of line.split('/').slice(1)) {
    // CRI-O's monitor carries the container's ID, but lives in the node's namespace.
    if (segment.includes('conmon-')) return undefined;
    podUid = podOf(segment) ?? podUid;
    const containerId = CONTAINER_SEGMENT.exec(segment)?.[1];
    if (podUid !== undefined && containerId !== undefined && known.has(containerId)) return { podUid, containerId };
  }
  return undefined;
}
