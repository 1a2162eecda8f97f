import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { Helper, type HelperListener } from '../../../src/transport/helper.js';
import { run } from '../../support/run.js';

export const POD_IPV4 = '10.9.0.2';
export const POD_IPV6 = 'fd00:9::2';
/** Packets for it go into a veth pair whose other end, in the same namespace, drops them. */
export const SILENT_IP = '10.9.0.99';

const NETWORK = `link set lo up
link add eth0 type veth peer name eth1
address add ${POD_IPV4}/24 dev eth0
address add ${POD_IPV6}/64 dev eth0 nodad
link set eth0 up
link set eth1 up
neighbour add ${SILENT_IP} lladdr 02:00:00:00:00:99 dev eth0
`;

const LISTEN = `const server = require('net').createServer();
server.listen(JSON.parse(process.argv[1]), () => process.send('', server, () => process.exit()));`;

export const inodeOf = (pid: number | 'self') => statSync(`/proc/${pid}/ns/net`).ino;
export const isGone = (pid: number) => !existsSync(`/proc/${pid}/ns/net`);
export const statusOf = (pid: number, field: string) =>
  new RegExp(`^${field}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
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
  const idler = await idle('nsenter', `--net=/proc/${namespacePid}/ns/net`);
  const folder = join(process.env.NSPROBE_TEST_CGROUP!, cgroup);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'cgroup.procs'), String(idler.pid));
  return idler;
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
  return Helper.start(fd, listener).finally(() => closeSync(fd));
}
