import { statfs } from 'node:fs/promises';
import { inNamespace, throughLauncher } from '../../launcher/helper-channel.js';
import type { Entrance } from '../../launcher/orders.js';
import { PodFiles } from '../../launcher/pod-files.js';
import { containerOf } from '../../proc/cgroup.js';
import { addressesOf, isRoutable, surveyOf } from '../../proc/net.js';
import { closeFd, liveThreadOf, openFd } from '../../proc/process.js';
import { cgroupsOf } from '../../proc/scanner.js';
import { parseStandalone } from '../../spec/standalone.js';
import { HelperStartError } from '../../transport/helper-errors.js';
import { Helper } from '../../transport/helper.js';
import { systemClock } from '../../util/clock.js';
import { codeOf, messageOf } from '../../util/errors.js';
import { quote } from '../../util/printable.js';
import { CliError, EXIT } from '../shared/exit.js';
import { launcherFor } from '../shared/launcher.js';
import { requirePrivileges } from '../shared/prerequisites.js';
import { GIVEN, type ProbeFlags, type Subject } from './subject.js';

const NSFS_MAGIC = 0x6e736673;

/** Enters the namespace that --pid or --netns names. Its own addresses stand in for a pod's IPs. */
export async function enterNamespace(flags: ProbeFlags, text: string): Promise<Subject> {
  const { pid, netns = '' } = flags;
  const named = netns.includes('/') ? netns : `/run/netns/${netns}`;
  const path = pid === undefined ? named : `/proc/${pid}/ns/net`;
  const helper = await (flags.launcherSocket ? askLauncher(flags) : startHelper(path)).catch(async (error: unknown) => {
    throw await explain(error, path, flags);
  });
  try {
    const addresses = (await addressesOf(helper.pid)).filter(isRoutable);
    const parsed = parseStandalone(text, addresses);
    if ('problem' in parsed) throw new CliError(EXIT.usage, `${GIVEN}: ${parsed.problem.message}`);
    return {
      helper,
      survey: () => surveyOf(helper.pid),
      addresses,
      probes: [{ key: GIVEN, probe: parsed.probe }],
      read: (_, file) => readBeside(flags, file),
    };
  } catch (error) {
    helper.stop();
    throw error;
  }
}

async function startHelper(path: string): Promise<Helper> {
  // Opening any other file, such as a device or a pipe, could block or have an effect.
  if ((await statfs(path)).type !== NSFS_MAGIC) throw notANamespace(path);
  const fd = await openFd(path, 'r');
  return Helper.start(inNamespace(fd)).finally(() => closeFd(fd));
}

/** The launcher enters a namespace only through a container's process. */
async function askLauncher(flags: ProbeFlags): Promise<Helper> {
  const entrance = await entranceOf(flags);
  if (entrance) return Helper.start(throughLauncher(launcherFor(flags), entrance));
  throw new CliError(
    EXIT.refused,
    "the agent's container can enter only a pod's namespace, by --pid. For any other, add -c launcher to kubectl exec",
  );
}

async function readBeside(flags: ProbeFlags, path: string): Promise<Buffer> {
  const entrance = await entranceOf(flags);
  if (!entrance) throw new CliError(EXIT.usage, "a probe that reads a file needs a pod, or --pid of a pod's process");
  const scanner = { firstProcessOf: () => Promise.resolve({ ...entrance, isInit: false }) };
  return new PodFiles(entrance.podUid, scanner, launcherFor(flags), systemClock).read(entrance.containerId, path);
}

/** Undefined unless --pid names a process of a pod's container. */
async function entranceOf({ pid }: ProbeFlags): Promise<Entrance | undefined> {
  if (pid === undefined) return undefined;
  const thread = await liveThreadOf(pid);
  if (!thread) throw new CliError(EXIT.unreachable, `there is no process ${pid}`);
  const container = containerOf(await cgroupsOf(thread.pid), { has: () => true });
  return container && { ...thread, ...container };
}

async function explain(error: unknown, path: string, flags: ProbeFlags): Promise<CliError> {
  const { pid } = flags;
  if (error instanceof CliError) return error;
  if (error instanceof HelperStartError && error.isWrongNamespace) return notANamespace(path);
  if (['ENOENT', 'ENOTDIR', 'ESRCH'].includes(codeOf(error) ?? '')) {
    const missing =
      pid === undefined ? `${quote(path)} does not exist: see ip netns list` : `there is no process ${pid}`;
    return new CliError(EXIT.unreachable, missing);
  }
  await requirePrivileges(flags);
  return new CliError(EXIT.unreachable, `cannot enter ${quote(path)}: ${codeOf(error) ?? messageOf(error)}`);
}

function notANamespace(path: string): CliError {
  return new CliError(
    EXIT.usage,
    `${quote(path)} is not a network namespace: give a name from ip netns list, or a path such as /proc/PID/ns/net`,
  );
}
