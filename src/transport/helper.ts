// All that depends on the framing of Node.js's IPC channel is here and in native/. It is undocumented, so
// selfTest() in preflight.ts tries it at each start.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getSystemErrorName } from 'node:util';
import { AgentError } from '../agent-error.js';
import { ConnectError, type Dialed, type PodTransport, type Endpoint } from '../pod-transport.js';
import { codeOf, messageOf } from '../errors.js';
import { helperPath } from './helper-path.js';
import { canonical, ipv6AddressesOf } from './proc-net.js';

const START_TIMEOUT_MS = 5000;
/** The helper times connects out itself. A reply that is this much later means that it is stuck, not just starved. */
const REPLY_GRACE_MS = 5000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1 - REPLY_GRACE_MS;
const START_ID = 0;
const OUT_OF_RESOURCES = new Set(['ENOMEM', 'ENOBUFS', 'EAGAIN', 'EMFILE', 'ENFILE', 'EADDRINUSE']);

type Reply = [id: number, tookMs: number, errno: number, step?: string];

interface Answer {
  readonly socket: Socket | undefined;
  readonly connectMs: number;
}

interface Waiter {
  readonly timer: NodeJS.Timeout;
  resolve(answer: Answer): void;
  reject(error: Error): void;
}

export interface HelperListener {
  /** The helper died, or was found stuck and killed. Not called after stop(). */
  onLost?(error: AgentError): void;
}

export class HelperStartError extends AgentError {
  constructor(
    message: string,
    /** It was given a namespace of another kind than a network's. */
    readonly isWrongNamespace: boolean,
  ) {
    super('helper_spawn', message);
  }
}

/** Each spawn blocks for about 2 ms, so each gets a turn of the event loop to itself. */
let spawnTurn: Promise<void> = Promise.resolve();
let running = 0;

export function helperCount(): number {
  return running;
}

/** One helper process, in one network namespace for life. */
export class Helper implements PodTransport {
  readonly #child: ChildProcess;
  readonly #waiters = new Map<number, Waiter>();
  #lastId = START_ID;
  #ended: AgentError | undefined;
  #listener: HelperListener = {};

  private constructor(
    child: ChildProcess,
    readonly pid: number,
  ) {
    this.#child = child;
    running++;
    child.on('message', (reply: Reply, socket: Socket | undefined) => this.#receive(reply, socket));
    child.on('error', (error) => this.#end(new AgentError('helper_exited', `lost the helper: ${error.message}`)));
    // Unlike 'exit', this waits for the channel's last message, which may say what went wrong.
    child.once('close', (code, signal) => {
      running--;
      this.#end(new AgentError('helper_exited', `the helper ended with ${signal ?? `status ${String(code)}`}`));
    });
  }

  /** The caller keeps `namespaceFd`, and closes it once this has settled. */
  static async start(namespaceFd: number, listener: HelperListener = {}): Promise<Helper> {
    await (spawnTurn = spawnTurn.then(() => nextTurn()));
    let child: ChildProcess;
    try {
      child = spawn(helperPath(), [], { stdio: ['ignore', 'ignore', 'ignore', 'ipc', namespaceFd], env: {} });
    } catch (error) {
      throw spawnError(error);
    }
    // Without a PID there is nothing to stop, and kill() would signal some other process.
    if (child.pid === undefined) throw spawnError(await new Promise((resolve) => child.once('error', resolve)));
    const helper = new Helper(child, child.pid);
    try {
      await helper.#expect(START_ID, START_TIMEOUT_MS);
    } catch (error) {
      helper.stop();
      throw error;
    }
    helper.#listener = listener;
    return helper;
  }

  get alive(): boolean {
    return this.#ended === undefined;
  }

  dial(endpoint: Endpoint, timeoutMs: number): Promise<Dialed> {
    return this.#request('dial', endpoint, timeoutMs) as Promise<Dialed>;
  }

  async knock(endpoint: Endpoint, timeoutMs: number): Promise<void> {
    try {
      await this.#request('knock', endpoint, timeoutMs);
    } catch (error) {
      // These come only after the handshake, which is all that a knock asks for.
      if (!(error instanceof ConnectError && (error.code === 'ECONNRESET' || error.code === 'EPIPE'))) throw error;
    }
  }

  stop(): void {
    this.#listener = {};
    this.#end(new AgentError('helper_exited', 'the helper was stopped'));
  }

  async #request(verb: 'dial' | 'knock', { address, port }: Endpoint, timeoutMs: number): Promise<Answer> {
    if (this.#ended) throw this.#ended;
    const id = (this.#lastId = (this.#lastId % 0x3fffffff) + 1);
    const wholeMs = Math.min(Math.max(Math.ceil(timeoutMs), 1), MAX_TIMEOUT_MS);
    this.#child.send(`${id} ${verb} ${address} ${port} ${wholeMs}`);
    try {
      return await this.#expect(id, wholeMs + REPLY_GRACE_MS);
    } catch (error) {
      if (error instanceof ConnectError && error.code === 'EADDRNOTAVAIL' && (await this.#isOutOfPorts(address))) {
        throw new AgentError('resources', 'the pod has no free port to connect from: see its ip_local_port_range');
      }
      throw error;
    }
  }

  /** Linux gives EADDRNOTAVAIL both for that and for an IPv6 address that the pod lacks, which is the pod's failure. */
  async #isOutOfPorts(address: string): Promise<boolean> {
    return !address.includes(':') || (await ipv6AddressesOf(this.pid)).includes(canonical(address));
  }

  #expect(id: number, withinMs: number): Promise<Answer> {
    return new Promise((resolve, reject) => {
      // After a stall, timers run before the channel is read: the reply may be waiting there.
      const timer = setTimeout(() => setImmediate(() => this.#giveUp(id)), withinMs);
      this.#waiters.set(id, { timer, resolve, reject });
    });
  }

  #giveUp(id: number): void {
    if (!this.#waiters.has(id)) return;
    const message = 'the helper did not answer: it is frozen, or the agent has no descriptor left for the socket';
    this.#end(new AgentError('helper_unresponsive', message));
  }

  #receive([id, tookMs, errno, step]: Reply, socket: Socket | undefined): void {
    socket?.on('error', ignore);
    const waiter = this.#waiters.get(id);
    if (!waiter) {
      socket?.destroy();
      return;
    }
    this.#waiters.delete(id);
    clearTimeout(waiter.timer);
    if (errno === 0) waiter.resolve({ socket, connectMs: tookMs });
    else waiter.reject(replyError(id, step, getSystemErrorName(-errno)));
  }

  #end(error: AgentError): void {
    if (this.#ended) return;
    this.#ended = error;
    // SIGKILL ends a stopped process too. Node.js sends nothing to a child that it has already reaped.
    this.#child.kill('SIGKILL');
    for (const waiter of this.#waiters.values()) {
      clearTimeout(waiter.timer);
      waiter.reject(error);
    }
    this.#waiters.clear();
    this.#listener.onLost?.(error);
  }
}

function replyError(id: number, step: string | undefined, code: string): Error {
  const message = `the helper's ${step ?? 'request'} step failed with ${code}`;
  if (id === START_ID) return new HelperStartError(message, step === 'setns' && code === 'EINVAL');
  const podsDoing = step === 'connect' ? !OUT_OF_RESOURCES.has(code) : code === 'EAFNOSUPPORT';
  return podsDoing ? new ConnectError(code) : new AgentError('resources', message);
}

function spawnError(error: unknown): AgentError {
  return new AgentError('helper_spawn', `cannot start the helper: ${codeOf(error) ?? messageOf(error)}`);
}

function ignore(): void {
  // A socket's error must not be uncaught between its arrival and its use.
}
