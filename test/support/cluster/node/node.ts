import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { Agent, type Dispatcher } from 'undici';
import { REPO, run, type RunOptions, type RunResult } from '../../run.js';
import { waitFor } from '../../wait-for.js';
import { withLock } from '../tools/cache.js';
import { apiIpOf, asHost, CRI_SOCKET, type IpFamilies } from './addresses.js';
import type { Service } from './configure.js';
import { readSpec } from './spec.js';
import { toolAt, type Versions } from './versions.js';

/** Every PID here is as the node sees it: use it with `node.kill` and under `node.proc`, never with `process.kill`. */
export interface NodeProcess {
  pid: number;
  parent: number;
  /** The kernel's name for it, cut to 15 characters. */
  name: string;
  /** Such as `net:[4026532008]`. */
  netns: string;
  cgroups: string;
  /** In clock ticks since boot. */
  startedAt: number;
}

export interface Spawned {
  pid: number;
  /** Standard output and standard error so far. */
  output(): string;
  /** The exit code, or null after a fatal signal. */
  exited: Promise<number | null>;
  /** Sends a signal (SIGTERM by default) unless it has ended, and waits for its end. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export interface HttpOptions {
  method?: Dispatcher.HttpMethod;
  headers?: Record<string, string>;
  body?: string;
}

const healthUrls = (apiUrl: string): Partial<Record<Service, string>> => ({
  etcd: 'http://127.0.0.1:2379/health',
  'kube-apiserver': `${apiUrl}/readyz`,
  kubelet: 'http://127.0.0.1:10248/healthz',
});

/** A machine that the cluster runs on: its namespaces, processes and services. It shares the host's files. */
export class TestNode {
  readonly name: string;
  readonly ipv4: string;
  readonly ipv6: string;
  /** Those that Kubernetes knows of and gives to pods. The node's own interface always has both. */
  readonly ipFamilies: IpFamilies;
  readonly apiIp: string;
  readonly apiUrl: string;
  readonly versions: Versions;
  /** For commands run in the node, and for hostPath volumes. `hostPath(criSocket)` reaches it from a test. */
  readonly criSocket = CRI_SOCKET;
  /** The node's /proc, as a path that the test process can read. */
  readonly proc: string;
  /** An administrator's kubeconfig, for commands run in the node. `run` and `spawn` set KUBECONFIG to it. */
  readonly kubeconfig: string;
  readonly #hostPid: string;
  readonly #dispatcher = new Agent({
    connections: 16,
    connect: ({ hostname, port, protocol }, done) => {
      const secure = protocol === 'https:';
      this.connect(hostname.replace(/^\[|\]$/g, ''), Number(port) || (secure ? 443 : 80)).then(
        (socket) => done(null, secure ? connectTls({ socket, rejectUnauthorized: false }) : socket),
        (error: unknown) => done(error as Error, null),
      );
    },
  });

  /** `state` is a folder that goes with the cluster. It holds `<service>.log`, and tests may put files there. */
  constructor(readonly state: string) {
    const { addresses, ipFamilies, versions } = readSpec(state);
    this.name = addresses.name;
    this.ipv4 = addresses.ipv4;
    this.ipv6 = addresses.ipv6;
    this.ipFamilies = ipFamilies;
    this.apiIp = apiIpOf(ipFamilies);
    this.apiUrl = `https://${asHost(this.apiIp)}`;
    this.versions = versions;
    this.#hostPid = readFileSync(join(state, 'pid'), 'utf8').trim();
    this.proc = this.hostPath('/proc');
    this.kubeconfig = join(state, 'kubeconfig');
  }

  /** The cluster's certificate and key, for a test's own TLS server that the cluster is to trust. */
  tlsIdentity(): { cert: Buffer; key: Buffer } {
    return { cert: readFileSync(join(this.state, 'cert.pem')), key: readFileSync(join(this.state, 'key.pem')) };
  }

  /** How the test process reaches a path in the node's /run, /var/lib, /var/log or /proc. */
  hostPath(path: string): string {
    return `/proc/${this.#hostPid}/root${path}`;
  }

  /** A command line that runs `command` in the node's namespaces, from the host. */
  enter(command: readonly string[]): string[] {
    return ['nsenter', `--target=${this.#hostPid}`, '--net', '--mount', '--pid', '--uts', '--ipc', ...command];
  }

  /** Runs a command in the node to its end, by default in the repository's root. */
  run(command: readonly string[], { cwd = REPO, env, ...options }: RunOptions = {}): Promise<RunResult> {
    return run(this.enter(['env', '-C', cwd, ...command]), { ...options, env: this.#environment(env) });
  }

  /** Starts a command in the node. It ends with the cluster at the latest. */
  async spawn(command: readonly string[], { cwd = REPO, env }: Pick<RunOptions, 'cwd' | 'env'> = {}): Promise<Spawned> {
    const [file, ...args] = this.enter(['env', '-C', cwd, 'sh', '-c', 'echo $$ >&3; exec "$@" 3>&-', 'sh', ...command]);
    const child = spawn(file!, args, {
      env: { ...process.env, ...this.#environment(env) },
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    let output = '';
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.setEncoding('utf8').on('data', (chunk: string) => (output += chunk));
    }
    const exited = once(child, 'close').then(([code]) => code as number | null);
    const failed = exited.then(() => Promise.reject(new Error(`cannot start ${command.join(' ')}: ${output}`)));
    const pid = Number(String(await Promise.race([once(child.stdio[3]!, 'data'), failed])));
    const stop = async (signal: NodeJS.Signals = 'SIGTERM') => {
      // It may end by itself at any moment.
      if (child.exitCode === null && !child.signalCode) await this.kill(pid, signal).catch(() => undefined);
      // nsenter stops when its child does, and stays so.
      child.kill('SIGCONT');
      return exited;
    };
    return { pid, output: () => output, exited, stop };
  }

  /** Takes the path of a docker-archive. */
  async importImage(archive: string): Promise<void> {
    // This makes ctr 2 import by itself, as ctr 1 does, and not through containerd's transfer service.
    const local = this.versions.containerd === '2' ? ['--local'] : [];
    const ctr = await toolAt(this.versions, 'ctr');
    // Of two imports of one image at the same time, one can fail with "already exists".
    await withLock('image-import', () => this.run([ctr, '--namespace=k8s.io', 'images', 'import', ...local, archive]));
  }

  /** A TCP connection made from the node's network namespace. */
  async connect(host: string, port: number): Promise<Socket> {
    const tunnel = this.#askSupervisor('CONNECT', `/${host}/${port}`);
    const [response, socket, head] = (await once(tunnel, 'connect')) as [IncomingMessage, Socket, Buffer];
    if (response.statusCode !== 200) {
      socket.destroy();
      throw new Error(response.statusMessage);
    }
    if (head.length > 0) socket.unshift(head);
    return socket;
  }

  /** An HTTP or HTTPS request from the node's network namespace, on a kept-alive connection. Verifies no certificate. */
  async http(url: string, options: HttpOptions = {}): Promise<{ status: number; body: string }> {
    const { origin, pathname, search } = new URL(url);
    const timeouts = { headersTimeout: 30_000, bodyTimeout: 30_000 };
    const path = pathname + search;
    const response = await this.#dispatcher.request({ origin, path, method: 'GET', ...timeouts, ...options });
    return { status: response.statusCode, body: await response.body.text() };
  }

  /** Like `http`, for a body that goes on. Destroy it when done. */
  async stream(url: string, headers: Record<string, string>): Promise<Readable> {
    const { origin, pathname, search } = new URL(url);
    // A watch may rightly be silent for longer than undici's five minutes.
    const request = { origin, path: pathname + search, method: 'GET', headers, bodyTimeout: 0 };
    return (await this.#dispatcher.request(request)).body;
  }

  /** The node's live processes, those of its pods included. */
  processes(): NodeProcess[] {
    return readdirSync(this.proc).flatMap((pid) => (/^\d+$/.test(pid) ? (this.#describe(pid) ?? []) : []));
  }

  async kill(pid: number, signal: NodeJS.Signals): Promise<void> {
    if (!Number.isInteger(pid) || pid <= 1) throw new Error(`${pid} is not the PID of a process to signal`);
    await this.#control(`/kill/${pid}/${signal}`);
  }

  /** Starts a service unless it runs, and waits until it answers. */
  async start(service: Service): Promise<void> {
    await this.#control(`/start/${service}`);
    const outcome = await waitFor(
      `${service} to start`,
      async () => ((await this.pid(service)) === undefined ? 'exited' : this.#answers(service)),
      { timeoutMs: 180_000, intervalMs: 100 },
    ).catch(() => 'did not start');
    if (outcome !== true) throw new Error(`${service} ${outcome}:\n${this.log(service).slice(-3000)}`);
  }

  /** Waits for its exit. The API server is killed by default, as open watches hold up its shutdown for a minute. */
  async stop(service: Service, signal?: NodeJS.Signals): Promise<void> {
    await this.#control(`/stop/${service}/${signal ?? (service === 'kube-apiserver' ? 'SIGKILL' : 'SIGTERM')}`);
  }

  async restart(service: Service): Promise<void> {
    await this.stop(service);
    await this.start(service);
  }

  /** Undefined while the service is stopped. */
  async pid(service: Service): Promise<number | undefined> {
    return Number(await this.#control(`/pid/${service}`)) || undefined;
  }

  log(service: Service): string {
    return readFileSync(join(this.state, `${service}.log`), 'utf8');
  }

  async close(): Promise<void> {
    await this.#dispatcher.destroy();
  }

  async #answers(service: Service): Promise<boolean> {
    if (service === 'containerd') {
      const probe = request({ socketPath: this.hostPath(CRI_SOCKET), agent: false }).end();
      // It speaks gRPC, so HTTP/1 fails either way; only these two mean that nothing listens.
      const [error] = (await once(probe, 'error')) as [NodeJS.ErrnoException];
      return error.code !== 'ENOENT' && error.code !== 'ECONNREFUSED';
    }
    const url = healthUrls(this.apiUrl)[service];
    return !url || (await this.http(url)).status === 200;
  }

  #describe(pid: string): NodeProcess | undefined {
    try {
      const [, name, rest] = /\((.*)\) (.*)/s.exec(readFileSync(`${this.proc}/${pid}/stat`, 'utf8'))!;
      const fields = rest!.split(' ');
      const netns = readlinkSync(`${this.proc}/${pid}/ns/net`);
      const cgroups = readFileSync(`${this.proc}/${pid}/cgroup`, 'utf8');
      return {
        pid: Number(pid),
        parent: Number(fields[1]),
        name: name!,
        netns,
        cgroups,
        startedAt: Number(fields[19]),
      };
    } catch {
      return undefined; // It has ended.
    }
  }

  /** Keeps kubectl and helm out of the user's home folder, and away from the user's own clusters and proxies. */
  #environment(extra?: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    const home = join(this.state, 'home');
    const helm = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
    const inCluster = { KUBERNETES_SERVICE_HOST: undefined, KUBERNETES_SERVICE_PORT: undefined };
    return { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: home, NO_PROXY: '*', ...helm, ...inCluster, ...extra };
  }

  #askSupervisor(method: string, path: string) {
    return request({ socketPath: join(this.state, 'supervisor.sock'), method, path, agent: false }).end();
  }

  async #control(path: string): Promise<string> {
    const [response] = (await once(this.#askSupervisor('POST', path), 'response')) as [IncomingMessage];
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(`${path}: ${body}`);
    return body;
  }
}
