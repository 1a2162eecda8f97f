import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { expect } from 'vitest';
import { inNamespace } from '../../../src/launcher/helper-channel.js';
import { ConnectError } from '../../../src/net/pod-transport.js';
import { Helper, type HelperListener } from '../../../src/transport/helper.js';
import { AgentError } from '../../../src/util/agent-error.js';
import { compile } from '../native/compile.js';
import { run } from '../run.js';

export const POD_UID = '5d1c7a52-0b7e-4f43-9c11-3f6f0c2d8e90';
export const POD_IPV4 = '10.9.0.2';
export const POD_IPV6 = 'fd00:9::2';
/**
 * TCP packets for it go into a veth pair whose other end, in the same namespace, drops them. The helper takes it for one
 * of the pod's own, since the kernel answers a question about a route as for UDP.
 */
export const SILENT_IP = '10.9.0.99';

const NETWORK = `link set lo up
link add eth0 type veth peer name eth1
address add ${POD_IPV4}/24 dev eth0
address add ${POD_IPV6}/64 dev eth0 nodad
link set eth0 up
link set eth1 up
neighbour add ${SILENT_IP} lladdr 02:00:00:00:00:99 dev eth0
route add local 10.9.0.98/31 dev lo table 99
rule add ipproto udp lookup 99
`;

const LISTEN = `const server = require('net').createServer();
server.listen(JSON.parse(process.argv[1]), () => process.send('', server, () => process.exit()));`;

export const inodeOf = (pid: number | 'self') => statSync(`/proc/${pid}/ns/net`).ino;
export const isGone = (pid: number) => !existsSync(`/proc/${pid}/ns/net`);
export const statusOf = (pid: number, field: string) =>
  new RegExp(`^${field}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
export const descriptorsOf = (pid: number) => readdirSync(`/proc/${pid}/fd`);
export const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => 'no failure',
    (error: unknown) => {
      if (error instanceof AgentError) return `agent: ${error.cause}`;
      return error instanceof ConnectError ? `pod: ${error.code}` : error;
    },
  );

export async function freeze(pid: number) {
  process.kill(pid, 'SIGSTOP');
  await expect.poll(() => statusOf(pid, 'State')).toBe('T');
}

export const newContainerId = () => randomBytes(32).toString('hex');

export interface Idler {
  pid: number;
  kill(): Promise<unknown>;
}

/** A process that does nothing, started through a command such as `unshare --net`. */
export async function idle(...through: string[]): Promise<Idler> {
  const [file, ...args] = [...through, 'sh', '-c', 'echo; read _'];
  const child = spawn(file, args);
  const exited = once(child, 'exit');
  await once(child.stdout, 'data');
  return { pid: child.pid!, kill: () => (child.kill('SIGKILL'), exited) };
}

/** An idle process in the network namespace of another, and in a cgroup below the suite's own. */
export async function container(namespacePid: number, cgroup: string): Promise<Idler> {
  return moveTo(cgroup, await idle('nsenter', `--net=/proc/${namespacePid}/ns/net`));
}

/** `cgroup` is below that of the pod POD_UID, unless it begins with a slash. */
export function moveTo<T extends { pid: number }>(cgroup: string, member: T): T {
  const folder = join(process.env.NSPROBE_TEST_CGROUP!, cgroup.startsWith('/') ? '' : `pod${POD_UID}`, cgroup);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'cgroup.procs'), String(member.pid));
  return member;
}

/** Like `container`, but it is process 1 of a PID namespace of its own, as most containers' first process is. */
export async function containerWithInit(namespacePid: number, cgroup: string): Promise<Idler> {
  const enter = ['nsenter', `--net=/proc/${namespacePid}/ns/net`, 'unshare', '--pid', '--fork'];
  const parent = await idle(...enter);
  const pid = readdirSync('/proc')
    .map(Number)
    .find((each) => each && parentOf(each) === parent.pid)!;
  return moveTo(cgroup, { pid, kill: () => Promise.resolve(process.kill(pid, 'SIGKILL')) });
}

function parentOf(pid: number): number | undefined {
  try {
    return Number(statusOf(pid, 'PPid'));
  } catch {
    return undefined; // It has ended.
  }
}

/** Runs test/support/native/changeling.c in a container. Each call of `change` waits until the next change has been made. */
export async function changeling(namespacePid: number, cgroup: string) {
  const child = spawn('nsenter', [`--net=/proc/${namespacePid}/ns/net`, await compile('changeling')]);
  await once(child.stdout, 'data');
  const change = () => (child.stdin.write('\n'), once(child.stdout, 'data'));
  return moveTo(cgroup, { pid: child.pid!, change, kill: () => child.kill('SIGKILL') });
}

/** A network namespace like a pod's, with no way out. */
export class Sandbox {
  readonly path: string;

  private constructor(readonly pid: number) {
    this.path = `/proc/${pid}/ns/net`;
  }

  static async create(): Promise<Sandbox> {
    const sandbox = new Sandbox((await idle('unshare', '--net')).pid);
    await sandbox.run(['ip', '-batch', '-'], NETWORK);
    return sandbox;
  }

  run(command: string[], input?: string) {
    return run(['nsenter', `--net=${this.path}`, ...command], { input });
  }

  /** The socket is made in the sandbox, and served by this process. */
  async listen(host: string, port: number, serve: (peer: Socket) => unknown = (peer) => peer.end()): Promise<Server> {
    const options = JSON.stringify({ host, port, ipv6Only: host === '::' });
    const child = spawn('nsenter', [`--net=${this.path}`, process.execPath, '-e', LISTEN, options], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const closed = once(child, 'close');
    const [, server] = (await once(child, 'message')) as [unknown, Server];
    await closed;
    return server.unref().on('connection', (peer) => serve(peer.on('error', () => undefined)));
  }

  helper(listener?: HelperListener): Promise<Helper> {
    return helperFor(this.path, listener);
  }
}

export function helperFor(path: string, listener?: HelperListener): Promise<Helper> {
  const fd = openSync(path, 'r');
  return Helper.start(inNamespace(fd), listener).finally(() => closeSync(fd));
}
