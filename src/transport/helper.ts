// All that depends on the framing of Node.js's IPC channel is here and in native/. It is undocumented, so
// selfTest() in preflight.ts tries it at each start.
import type { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import type { HelperProcess } from '../launcher/helper-process.js';
import { ANSWER_TIMEOUT_MS } from '../launcher/orders.js';
import { ConnectError, type Dialed, type Endpoint, type PodTransport } from '../net/pod-transport.js';
import { canonical, ipv6AddressesOf } from '../proc/net.js';
import { AgentError } from '../util/agent-error.js';
import { refuseIfDiverted } from './diversion.js';

/** The helper times connects out itself. A reply that is this much later means that it is stuck, not just starved. */
const REPLY_GRACE_MS = 5000;
const MAX_TIMEOUT_MS = 2 ** 31 - 1 - REPLY_GRACE_MS;
const START_ID = 0;
const OUT_OF_RESOURCES = new Set(['ENOMEM', 'ENOBUFS', 'EAGAIN', 'EMFILE', 'ENFILE', 'EADDRINUSE']);

/** By the name of the launcher's check that failed. */
const REFUSALS: Partial<Record<string, string>> = {
  process: "the pod's process has ended, or the launcher may not look at it",
  container: "the process is not in the container's cgroup",
  'node namespace': "the pod's process is in the node's network namespace",
  'own namespace': "the pod's process is in the agent's own network namespace",
};

/** See native/helper/request.h. */
type Verb = 'dial' | 'knock';

/** To a request, with the time that the app took to accept; or to the helper's own start, with its PID. */
type Reply = [id: number, connectMs: number, errno: number, step: string, pid: number];

interface Answer {
  readonly socket: Socket | undefined;
  readonly step: string;
  readonly connectMs: number;
  readonly pid: number;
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

let running = 0;

export function helperCount(): number {
  return running;
}

/** One helper process, in one network namespace for life. */
export class Helper implements PodTransport {
  readonly #process: HelperProcess;
  readonly #waiters = new Map<number, Waiter>();
  #pid = 0;
  #lastId = START_ID;
  #ended: AgentError | undefined;
  #listener: HelperListener = {};

  private constructor(process: HelperProcess) {
    const { child } = process;
    this.#process = process;
    running++;
    child.on('message', (reply: Reply, socket: Socket | undefined) => this.#receive(reply, socket));
    child.on('error', (error) => this.#end(new AgentError('helper_exited', `lost the helper: ${error.message}`)));
    // Unlike 'exit', this waits for the channel's last message, which may say what went wrong.
    child.once('close', () => {
      running--;
      this.#end(process.whyNotStarted() ?? new AgentError('helper_exited', 'the helper ended, or its launcher did'));
    });
  }

  /** `starting` comes from one of the functions in helper-process.ts. */
  static async start(starting: Promise<HelperProcess>, listener: HelperListener = {}): Promise<Helper> {
    const helper = new Helper(await starting);
    try {
      helper.#pid = (await helper.#expect(START_ID, ANSWER_TIMEOUT_MS)).pid;
    } catch (error) {
      helper.stop();
      throw error;
    }
    helper.#listener = listener;
    return helper;
  }

  get pid(): number {
    return this.#pid;
  }

  get alive(): boolean {
    return this.#ended === undefined;
  }

  async dial(endpoint: Endpoint, timeoutMs: number, onlySends = false): Promise<Dialed> {
    const { socket, connectMs } = await this.#connect('dial', endpoint, timeoutMs, !onlySends);
    return { socket: socket as Socket, connectMs };
  }

  async knock(endpoint: Endpoint, timeoutMs: number): Promise<void> {
    try {
      await this.#connect('knock', endpoint, timeoutMs, false);
    } catch (error) {
      // These come only after the handshake, which is all that a knock asks for.
      if (!(error instanceof ConnectError && (error.code === 'ECONNRESET' || error.code === 'EPIPE'))) throw error;
    }
  }

  stop(): void {
    this.#listener = {};
    this.#end(new AgentError('helper_exited', 'the helper was stopped'));
  }

  async #connect(verb: Verb, to: Endpoint, timeoutMs: number, readsReply: boolean): Promise<Answer> {
    if (this.#ended) throw this.#ended;
    const id = (this.#lastId = (this.#lastId % 0x3fffffff) + 1);
    const wholeMs = Math.min(Math.max(Math.ceil(timeoutMs), 1), MAX_TIMEOUT_MS);
    this.#process.lifeline.write(`${id} ${verb} ${to.address} ${to.port} ${wholeMs}\n`);
    let answer: Answer;
    try {
      answer = await this.#expect(id, wholeMs + REPLY_GRACE_MS);
    } catch (error) {
      if (error instanceof ConnectError && error.code === 'EADDRNOTAVAIL' && (await this.#isOutOfPorts(to.address))) {
        throw new AgentError('resources', 'the pod has no free port to connect from: see its ip_local_port_range');
      }
      throw error;
    }
    try {
      if (answer.step !== 'connect')
        await refuseIfDiverted(this.#pid, to, answer.step, readsReply ? answer.socket : undefined);
    } catch (error) {
      answer.socket?.destroy();
      throw error;
    }
    return answer;
  }

  /** Linux gives EADDRNOTAVAIL both for that and for a pod without ::1, which is the pod's failure. */
  async #isOutOfPorts(address: string): Promise<boolean> {
    return !address.includes(':') || (await ipv6AddressesOf(this.#pid)).includes(canonical(address));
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
    const message =
      id === START_ID
        ? 'no helper started in time: the launcher may be frozen'
        : 'the helper did not answer: it is frozen, or the agent has no descriptor left for the socket';
    this.#end(new AgentError('helper_unresponsive', message));
  }

  #receive([id, connectMs, errno, step, pid]: Reply, socket: Socket | undefined): void {
    socket?.on('error', ignore);
    const waiter = this.#waiters.get(id);
    if (!waiter) {
      socket?.destroy();
      return;
    }
    this.#waiters.delete(id);
    clearTimeout(waiter.timer);
    if (errno === 0) waiter.resolve({ socket, step, connectMs, pid });
    else waiter.reject(replyError(id, step, getSystemErrorName(-errno)));
  }

  #end(error: AgentError): void {
    if (this.#ended) return;
    this.#ended = error;
    this.#process.kill();
    for (const waiter of this.#waiters.values()) {
      clearTimeout(waiter.timer);
      waiter.reject(error);
    }
    this.#waiters.clear();
    this.#listener.onLost?.(error);
  }
}

function replyError(id: number, step: string, code: string): Error {
  const message = `the helper's ${step} step failed with ${code}`;
  const refusal = REFUSALS[step];
  if (refusal) return new AgentError('namespace', refusal);
  if (id === START_ID) return new HelperStartError(message, step === 'setns' && code === 'EINVAL');
  if (OUT_OF_RESOURCES.has(code)) return new AgentError('resources', message);
  if (step === 'address') return new ConnectError('NOT_LOCAL');
  const podsDoing = step === 'connect' || code === 'EAFNOSUPPORT';
  return podsDoing ? new ConnectError(code) : new AgentError('resources', message);
}

function ignore(): void {
  // A socket's error must not be uncaught between its arrival and its use.
}
