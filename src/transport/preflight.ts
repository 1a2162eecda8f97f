import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { messageOf } from '../errors.js';
import { missingHelper } from './helper-path.js';
import { Helper } from './helper.js';
import { closeFd, namespaceOf, openFd } from './proc.js';

const CAPABILITY_BITS = { SYS_ADMIN: 21n, SYS_PTRACE: 19n };
const SELF_TEST_MS = 5000;

export interface Check {
  readonly name: string;
  readonly ok: boolean;
  /** What was found and, if that is wrong, how to mend it. */
  readonly message: string;
}

/** `test` gives what it found, or throws. */
export async function check(name: string, mend: string, test: () => Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, message: await test() };
  } catch (error) {
    return { name, ok: false, message: `${messageOf(error)}. ${mend}` };
  }
}

/** Checks all that the agent needs of the node. */
export async function preflight(): Promise<Check[]> {
  const missing = missingHelper();
  const noHelper = missing === undefined ? undefined : { name: 'helper', ok: false, message: missing };
  if (noHelper && process.platform !== 'linux') return [noHelper];
  return [
    await check('capabilities', 'Run as root, or add them to securityContext.capabilities.', capabilities),
    await check('/proc', 'The agent needs hostPID, SYS_PTRACE and an unconfined AppArmor profile.', nodeProcesses),
    noHelper ??
      (await check('helper', 'It needs SYS_ADMIN, and a seccomp or SELinux policy that allows setns.', selfTest)),
  ];
}

async function capabilities(): Promise<string> {
  const mask = /^CapEff:\s*(\w+)/m.exec(await readFile('/proc/self/status', 'latin1'))?.[1] ?? '0';
  const missing = Object.entries(CAPABILITY_BITS).filter(([, bit]) => ((BigInt(`0x${mask}`) >> bit) & 1n) === 0n);
  if (missing.length > 0) throw new Error(`missing ${missing.map(([name]) => `CAP_${name}`).join(' and ')}`);
  return 'SYS_ADMIN and SYS_PTRACE are held';
}

async function nodeProcesses(): Promise<string> {
  const sharesMounts = (await namespaceOf(1, 'mnt')) === (await namespaceOf('self', 'mnt'));
  if (process.pid === 1 || (sharesMounts && process.env['KUBERNETES_SERVICE_HOST'])) {
    throw new Error("only this container's processes are visible");
  }
  return "the node's processes and their namespaces are visible";
}

/** Runs a helper in this process's own namespace, and passes a byte over a loopback socket that it hands back. */
async function selfTest(): Promise<string> {
  const fd = await openFd('/proc/self/ns/net', 'r');
  const helper = await Helper.start(fd).finally(() => closeFd(fd));
  const server = createServer((peer) => peer.on('error', () => peer.destroy()).end('!'));
  try {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { socket } = await helper.dial(server.address() as AddressInfo, SELF_TEST_MS);
    await once(socket, 'data', { signal: AbortSignal.timeout(SELF_TEST_MS) }).finally(() => socket.destroy());
    return `it enters a namespace, confines itself and hands a socket to Node.js ${process.versions.node}`;
  } finally {
    helper.stop();
    server.close();
  }
}
