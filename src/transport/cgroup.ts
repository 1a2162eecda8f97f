const CONTAINER_SEGMENT = /(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$/;

/**
 * Which of this node's containers a process belongs to, from the text of /proc/PID/cgroup. The outermost known ID
 * counts, as whatever lies below it was made by the container. Hierarchies that disagree give no answer.
 */
export function containerOf(cgroupFile: string, known: ReadonlySet<string>): string | undefined {
  let found: string | undefined;
  for (const line of cgroupFile.split('\n')) {
    const id = outermostContainer(line, known);
    if (id !== undefined && found !== undefined && id !== found) return undefined;
    found ??= id;
  }
  return found;
}

function outermostContainer(line: string, known: ReadonlySet<string>): string | undefined {
  for (const segment of line.split('/').slice(1)) {
    // CRI-O's monitor carries the container's ID, but lives in the node's namespace.
    if (segment.includes('conmon-')) return undefined;
    const id = CONTAINER_SEGMENT.exec(segment)?.[1];
    if (id !== undefined && known.has(id)) return id;
  }
  return undefined;
}
