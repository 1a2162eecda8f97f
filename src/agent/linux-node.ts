import { ExitWatch } from '../launcher/exit-watch.js';
import { throughLauncher } from '../launcher/helper-channel.js';
import { type LauncherAddress, ping } from '../launcher/orders.js';
import { PodFiles } from '../launcher/pod-files.js';
import { CgroupTree } from '../proc/cgroup-tree.js';
import { untilPodEnds } from '../proc/pod-end.js';
import { Scanner } from '../proc/scanner.js';
import { UsageReader } from '../proc/usage.js';
import type { Runtime } from '../runtime/runtime.js';
import { Helper, helperCount } from '../transport/helper.js';
import { locate } from '../transport/locate.js';
import { PodNetwork } from '../transport/pod-network.js';
import { RelayNetwork } from '../transport/relay-network.js';
import type { Clock } from '../util/clock.js';
import type { NodeParts } from './node-parts.js';

export interface LinuxNodeOptions {
  readonly launcher: LauncherAddress;
  readonly runtime: Runtime | undefined;
  /** Where the node's /sys/fs/cgroup is mounted. */
  readonly cgroupRoot: string;
  readonly clock: Clock;
}

/** This machine, through /proc, its cgroups and a launcher. */
export function linuxNode({ launcher, runtime, cgroupRoot, clock }: LinuxNodeOptions): NodeParts {
  const cgroups = new CgroupTree(cgroupRoot);
  let knownContainers = (): ReadonlySet<string> => new Set();
  let onKnown: () => void;
  const scanner = new Scanner(clock, () => knownContainers(), new Promise((resolve) => (onKnown = resolve)));
  return {
    runtime,
    helperCount,
    pingLauncher: () => ping(launcher),
    tryEntering: async (sandbox) => {
      const { entrance } = await locate(scanner, sandbox);
      (await Helper.start(throughLauncher(launcher, entrance))).stop();
    },
    untilPodEnds: (podUid, signal) => untilPodEnds(podUid, scanner, clock, signal),
    useContainers: (ids) => {
      knownContainers = ids;
      onKnown();
    },
    accessTo: (podUid, listener) => ({
      network: new PodNetwork(scanner, launcher, clock, listener),
      files: new PodFiles(podUid, scanner, launcher, clock),
      usage: new UsageReader(podUid, scanner, cgroups),
      exitWatch: new ExitWatch({ podUid, scanner, launcher, clock, onExit: (id) => listener.onVanished([id]) }),
    }),
    // The node sees none of a sandbox's processes. So timeouts get no cause, and only kubelet tells of an exit.
    relayTo: (listener) => {
      const network = new RelayNetwork(launcher, clock, listener);
      return {
        network,
        files: { read: (_, path) => network.readFile(path) },
        usage: { read: () => Promise.resolve(undefined) },
        exitWatch: { update: () => undefined },
      };
    },
  };
}
