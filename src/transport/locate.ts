import type { Entrance } from '../launcher/orders.js';
import { type ContainerRef, keyOf } from '../proc/cgroup.js';
import { addressesOf, canonical, interfacesOf, isRoutable, tapDeviceAmong } from '../proc/net.js';
import { liveThreadOf, type Task, unlessGoneOrHidden } from '../proc/process.js';
import { oldestFirst, type Scanner } from '../proc/scanner.js';
import { AgentError } from '../util/agent-error.js';
import { RELAY_CONTAINER } from '../util/relay-container.js';

/** Of each container, and of the rest of the pod. A pod chooses how many it has. */
const PROCESSES_TRIED = 16;

export interface Sandbox {
  readonly podUid: string;
  /** The IDs of the pod's running containers, without the runtime's prefix. */
  readonly containerIds: readonly string[];
  readonly podIPs: readonly string[];
  /** The ID of its relay's container, while that runs. */
  readonly relayId?: string | undefined;
}

export interface Located {
  /** The process through which the namespace was found. */
  readonly anchor: Task;
  readonly entrance: Entrance;
}

/** None of the containers has a process. */
export class NoProcessError extends AgentError {
  constructor() {
    super('namespace', "no process of the pod's containers is in the pod's cgroup: run nsprobe doctor on the node");
  }
}

/** The pod's apps have a network stack of their own, so its namespace leads nowhere. */
export class ForeignNetworkError extends AgentError {
  constructor(evidence: string) {
    super(
      'namespace',
      `the pod's network is not in its network namespace, ${evidence}: add the sidecar ${RELAY_CONTAINER}, or use kubelet's own probe`,
    );
  }
}

/** Finds a process of one of the pod's containers whose network namespace holds one of the pod's IPs. */
export async function locate(scanner: Scanner, { podUid, containerIds, podIPs }: Sandbox): Promise<Located> {
  const containers = containerIds.map((containerId) => ({ podUid, containerId }));
  const [first] = containers;
  const init = first && (await scanner.newInitOf(first));
  const quickly = init && (await through(init, first, podIPs));
  if (quickly) return quickly;

  const { byContainer, byPod } = await scanner.scan();
  let hasProcess = false;
  for (const container of containers) {
    for (const process of (await oldestFirst(byContainer.get(keyOf(container)))).slice(0, PROCESSES_TRIED)) {
      hasProcess = true;
      const located = await through(process, container, podIPs);
      if (located) return located;
    }
  }
  for (const pid of byPod.get(podUid)?.slice(-PROCESSES_TRIED) ?? []) {
    const evidence = await unlessGoneOrHidden(evidenceOfForeignNetwork(pid, hasProcess));
    if (evidence) throw new ForeignNetworkError(evidence);
  }
  throw hasProcess ? holdsNoIP(podIPs) : new NoProcessError();
}

export async function holdsOneOf(pid: number, podIPs: readonly string[]): Promise<boolean> {
  const held = (await unlessGoneOrHidden(addressesOf(pid))) ?? [];
  return podIPs.some((ip) => held.includes(canonical(ip)));
}

export function holdsNoIP(podIPs: readonly string[]): AgentError {
  const message = `the network namespace of the pod's process holds none of its IPs (${podIPs.join(', ')})`;
  return new AgentError('namespace', message);
}

async function through(anchor: Task, container: ContainerRef, podIPs: readonly string[]): Promise<Located | undefined> {
  const thread = await unlessGoneOrHidden(liveThreadOf(anchor.pid));
  if (!thread || !(await holdsOneOf(thread.pid, podIPs))) return undefined;
  return { anchor, entrance: { ...container, pid: thread.pid, startTime: thread.startTime } };
}

/** gVisor takes the pod's addresses off its interface. Kata runs the containers in a VM, behind a tap device. */
async function evidenceOfForeignNetwork(pid: number, hasContainerProcess: boolean): Promise<string | undefined> {
  const interfaces = await interfacesOf(pid);
  if (!interfaces.includes('eth0')) return undefined;
  const hasAddress = (await addressesOf(pid)).some(isRoutable);
  if (tapDeviceAmong(interfaces) && !(hasAddress && hasContainerProcess)) {
    return 'but in a virtual machine behind a tap device, as under Kata';
  }
  // A process that has just ended shows no address either, and no interface.
  const isStillThere = (await interfacesOf(pid)).includes('eth0');
  return !hasAddress && isStillThere ? 'whose eth0 has no address, as under gVisor' : undefined;
}
