import { fstatSync } from 'node:fs';
import { AgentError } from '../agent-error.js';
import { containerOf } from './cgroup.js';
import { addressesOf, canonical } from './proc-net.js';
import { closeFd, namespaceOf, openFd, readStart, startTimeOf, unlessGone } from './proc.js';
import { MAX_CGROUP_BYTES, type Scanner } from './scanner.js';

export interface Sandbox {
  /** The IDs of the pod's running containers, without the runtime's prefix. */
  readonly containerIds: readonly string[];
  readonly podIPs: readonly string[];
}

/** The process through which a namespace was found. */
export interface Anchor {
  readonly containerId: string;
  readonly pid: number;
  readonly startTime: number;
}

export interface Located {
  /** The caller closes it. */
  readonly fd: number;
  readonly inode: number;
  readonly anchor: Anchor;
}

/** None of the containers has a process. */
export class NoProcessError extends AgentError {
  constructor() {
    super('namespace', "no process of the pod's containers is in /proc: run nsprobe doctor on the node");
  }
}

/** Opens a pod's network namespace through the oldest process of one of its containers. */
export async function locate(scanner: Scanner, { containerIds, podIPs }: Sandbox): Promise<Located> {
  const processes = await scanner.scan();
  let refusal: AgentError | undefined;
  for (const containerId of containerIds) {
    for (const anchor of await oldestFirst(containerId, processes.get(containerId) ?? [])) {
      const outcome = await openThrough(anchor, podIPs, scanner.knownContainers());
      if (outcome === undefined) continue;
      if (typeof outcome !== 'string') return outcome;
      // Only the oldest process counts. Helpers live in the agent's cgroup, each in some other pod's namespace.
      refusal ??= new AgentError('namespace', outcome);
      break;
    }
  }
  throw refusal ?? new NoProcessError();
}

async function oldestFirst(containerId: string, pids: readonly number[]): Promise<Anchor[]> {
  const anchors: Anchor[] = [];
  for (const pid of pids) {
    const startTime = await startTimeOf(pid);
    if (startTime !== undefined) anchors.push({ containerId, pid, startTime });
  }
  return anchors.sort((a, b) => a.startTime - b.startTime || a.pid - b.pid);
}

/** Gives the namespace, or why it is refused, or undefined if the process has gone. */
async function openThrough(
  anchor: Anchor,
  podIPs: readonly string[],
  known: ReadonlySet<string>,
): Promise<Located | string | undefined> {
  const fd = await unlessGone(openFd(`/proc/${anchor.pid}/ns/net`, 'r'));
  if (fd === undefined) return undefined;
  let located: Located | undefined;
  try {
    const inode = fstatSync(fd).ino;
    const refusal = await whyRefuse(anchor.pid, inode, podIPs);
    if (!(await isUnchanged(anchor, inode, known))) return undefined;
    return refusal ?? (located = { fd, inode, anchor });
  } finally {
    if (!located) await closeFd(fd);
  }
}

async function whyRefuse(pid: number, inode: number, podIPs: readonly string[]): Promise<string | undefined> {
  if (inode === (await namespaceOf(1))) return "the pod's process is in the node's network namespace";
  if (inode === (await namespaceOf('self'))) return "the pod's process is in the agent's own network namespace";
  const held = await addressesOf(pid);
  if (podIPs.some((ip) => held.includes(canonical(ip)))) return undefined;
  return `the network namespace of the pod's process holds none of its IPs (${podIPs.join(', ')})`;
}

/** The PID may have passed to another process since the scan, or the process may have moved. */
async function isUnchanged(anchor: Anchor, inode: number, known: ReadonlySet<string>): Promise<boolean> {
  const cgroups = await unlessGone(readStart(`/proc/${anchor.pid}/cgroup`, MAX_CGROUP_BYTES));
  return (
    containerOf(cgroups ?? '', known) === anchor.containerId &&
    (await unlessGone(namespaceOf(anchor.pid))) === inode &&
    (await startTimeOf(anchor.pid)) === anchor.startTime
  );
}
