import { readFile } from 'node:fs/promises';
import { inNamespace } from '../launcher/helper-channel.js';
import { missingHelper } from '../launcher/helper-path.js';
import { type LauncherAddress, ping, sendOrder } from '../launcher/orders.js';
import { closeFd, namespaceOf, openFd } from '../proc/process.js';
import { messageOf } from '../util/errors.js';
import { Helper } from './helper.js';

const CAPABILITY_BITS = { SYS_ADMIN: 21n, SYS_PTRACE: 19n };
const HIDDEN = "only this container's processes are visible";

export interface Check {
  readonly name: string;
  readonly ok: boolean;
  /** What was found and, if that is wrong, how to fix it. */
  readonly message: string;
}

/** `test` gives what it found, or throws. */
export async function check(name: string, fix: string, test: () => Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, message: await test() };
  } catch (error) {
    return { name, ok: false, message: `${messageOf(error)}. ${fix}` };
  }
}

/** Checks all that this process needs of the node. It needs privileges only if it is to start its own launcher. */
export async function preflight(hasLauncher: boolean): Promise<Check[]> {
  const missing = missingHelper();
  const noHelper = missing === undefined ? undefined : { name: 'helper', ok: false, message: missing };
  if (noHelper && process.platform !== 'linux') return [noHelper];
  if (hasLauncher) {
    return [
      { name: 'capabilities', ok: true, message: await ownPrivileges() },
      await check('/proc', 'The pod needs hostPID.', visibleProcesses),
    ];
  }
  return [
    await check('capabilities', 'Run as root, or add them to securityContext.capabilities.', capabilities),
    await check('/proc', 'The agent needs hostPID, SYS_PTRACE and an unconfined AppArmor profile.', nodeProcesses),
    noHelper ??
      (await check('helper', 'It needs SYS_ADMIN, and a seccomp or SELinux policy that allows setns.', enterOwn)),
  ];
}

/** A launcher checks its privileges before it listens, so one that answers has them. */
export function checkLauncher(launcher: LauncherAddress): Promise<Check> {
  return check('launcher', "See the log of the agent's pod: kubectl logs -c launcher.", async () => {
    await ping(launcher);
    const watch = await sendOrder(launcher, `watch ${process.pid}`).catch(() => undefined);
    watch?.destroy();
    return `it answers, may enter namespaces, and ${watch ? 'notices exits at once' : 'leaves exits to kubelet'}`;
  });
}

async function effectiveCapabilities(): Promise<bigint> {
  return BigInt(`0x${/^CapEff:\s*(\w+)/m.exec(await readFile('/proc/self/status', 'latin1'))?.[1] ?? '0'}`);
}

async function ownPrivileges(): Promise<string> {
  const held = (await effectiveCapabilities()) === 0n ? 'none' : 'some that it does not need';
  return `they are the launcher's; this process has uid ${String(process.getuid?.())} and holds ${held}`;
}

async function capabilities(): Promise<string> {
  const mask = await effectiveCapabilities();
  const missing = Object.entries(CAPABILITY_BITS).filter(([, bit]) => ((mask >> bit) & 1n) === 0n);
  if (missing.length > 0) throw new Error(`missing ${missing.map(([name]) => `CAP_${name}`).join(' and ')}`);
  return 'SYS_ADMIN and SYS_PTRACE are held';
}

async function visibleProcesses(): Promise<string> {
  const [own, first] = await Promise.all(['self', '1'].map((pid) => readFile(`/proc/${pid}/cgroup`, 'latin1')));
  if (own === first && process.env['KUBERNETES_SERVICE_HOST']) throw new Error(HIDDEN);
  return "the node's processes are visible";
}

async function nodeProcesses(): Promise<string> {
  const sharesMounts = (await namespaceOf(1, 'mnt')) === (await namespaceOf('self', 'mnt'));
  if (process.pid === 1 || (sharesMounts && process.env['KUBERNETES_SERVICE_HOST'])) throw new Error(HIDDEN);
  return "the node's processes and their namespaces are visible";
}

async function enterOwn(): Promise<string> {
  const fd = await openFd('/proc/self/ns/net', 'r');
  (await Helper.start(inNamespace(fd)).finally(() => closeFd(fd))).stop();
  return 'it enters a namespace and confines itself';
}
