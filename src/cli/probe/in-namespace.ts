import { statfs } from 'node:fs/promises';
import { codeOf, messageOf } from '../../errors.js';
import { Helper, HelperStartError } from '../../transport/helper.js';
import { addressesOf } from '../../transport/proc-net.js';
import { closeFd, openFd } from '../../transport/proc.js';
import { quote } from '../../spec/problem.js';
import { parseStandalone } from '../../spec/standalone.js';
import { CliError, EXIT } from '../shared/exit.js';
import { requirePrivileges } from '../shared/prerequisites.js';
import { GIVEN, type ProbeFlags, type Subject } from './subject.js';

const NSFS_MAGIC = 0x6e736673;
const LOOPBACK_OR_LINK_LOCAL = /^(127\.|::1$|fe[89ab].:)/;

/** Enters the namespace that --pid or --netns names. Its own addresses stand in for a pod's IPs. */
export async function enterNamespace({ pid, netns = '' }: ProbeFlags, text: string): Promise<Subject> {
  const named = netns.includes('/') ? netns : `/run/netns/${netns}`;
  const path = pid === undefined ? named : `/proc/${pid}/ns/net`;
  const helper = await startHelper(path).catch(async (error: unknown) => {
    throw await explain(error, path, pid);
  });
  try {
    const addresses = (await addressesOf(helper.pid)).filter((address) => !LOOPBACK_OR_LINK_LOCAL.test(address));
    const parsed = parseStandalone(text, addresses);
    if ('problem' in parsed) throw new CliError(EXIT.usage, `${GIVEN}: ${parsed.problem.message}`);
    return { helper, addresses, probes: [{ key: GIVEN, probe: parsed.probe }] };
  } catch (error) {
    helper.stop();
    throw error;
  }
}

async function startHelper(path: string): Promise<Helper> {
  // Opening any other file, such as a device or a pipe, could block or have an effect.
  if ((await statfs(path)).type !== NSFS_MAGIC) throw notANamespace(path);
  const fd = await openFd(path, 'r');
  return Helper.start(fd).finally(() => closeFd(fd));
}

async function explain(error: unknown, path: string, pid: number | undefined): Promise<CliError> {
  if (error instanceof CliError) return error;
  if (error instanceof HelperStartError && error.isWrongNamespace) return notANamespace(path);
  if (['ENOENT', 'ENOTDIR', 'ESRCH'].includes(codeOf(error) ?? '')) {
    const missing =
      pid === undefined ? `${quote(path)} does not exist: see ip netns list` : `there is no process ${pid}`;
    return new CliError(EXIT.unreachable, missing);
  }
  await requirePrivileges();
  return new CliError(EXIT.unreachable, `cannot enter ${quote(path)}: ${codeOf(error) ?? messageOf(error)}`);
}

function notANamespace(path: string): CliError {
  return new CliError(
    EXIT.usage,
    `${quote(path)} is not a network namespace: give a name from ip netns list, or a path such as /proc/PID/ns/net`,
  );
}
