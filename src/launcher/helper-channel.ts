// The ways to start a helper. Each gives a byte stream to it, and the helper lasts as long as that does.
import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import type { Writable } from 'node:stream';
import type { ContainerRef } from '../proc/cgroup.js';
import { AgentError } from '../util/agent-error.js';
import { codeOf, messageOf } from '../util/errors.js';
import { helperPath } from './helper-path.js';
import { type Entrance, type LauncherAddress, naming, refusalIn, socketPathOf, unreachable } from './orders.js';

/** One for all helpers: a buffer for each read would cost more than the read. */
const READ_BUFFER = Buffer.allocUnsafeSlow(64 * 1024);
const NEWLINE = 0x0a;

export interface ChannelListener {
  /** `bytes` is overwritten after the call. */
  onBytes(bytes: Buffer, start: number, end: number): void;
  /** Called once, when the helper has gone. It has an error if the helper never ran. */
  onClose(whyNotStarted?: AgentError): void;
}

export interface HelperChannel {
  readonly output: Writable;
  /** Ends the helper, even a stopped one. */
  kill(): void;
}

/** Rejects with an AgentError. */
export type OpenChannel = (listener: ChannelListener) => Promise<HelperChannel>;

export function throughLauncher(launcher: LauncherAddress, entrance: Entrance): OpenChannel {
  return byOrder(launcher, `helper ${naming(entrance)}`);
}

/** To a relay in that container, over a stream of the runtime's. */
export function throughTunnel(launcher: LauncherAddress, { podUid, containerId }: ContainerRef): OpenChannel {
  return byOrder(launcher, `relay ${podUid} ${containerId}`);
}

/** The connection that brings the order goes on as the channel, after the launcher's one line. */
function byOrder(launcher: LauncherAddress, order: string): OpenChannel {
  return async (listener) => {
    let answer = '';
    let isAnswered = false;
    let whyNotStarted: AgentError | undefined = unreachable('it hung up');
    const callback = (length: number): boolean => {
      let start = 0;
      if (!isAnswered) {
        start = READ_BUFFER.subarray(0, length).indexOf(NEWLINE) + 1;
        answer += READ_BUFFER.toString('latin1', 0, start || length);
        if (start === 0) return true;
        isAnswered = true;
        whyNotStarted = refusalIn(answer);
      }
      listener.onBytes(READ_BUFFER, start, length);
      return true;
    };
    const socket = connect({ path: await socketPathOf(launcher), onread: { buffer: READ_BUFFER, callback } });
    socket.on('error', (error) => {
      if (!isAnswered) whyNotStarted = unreachable(codeOf(error) ?? messageOf(error));
    });
    socket.once('close', () => listener.onClose(whyNotStarted));
    socket.write(`${order}\n`);
    const kill = (): void => {
      if (!isAnswered && !socket.destroyed) launcher.onSilence?.();
      socket.destroy();
    };
    return { output: socket, kill };
  };
}

/** By this process's own privilege, in any namespace. The caller keeps `namespaceFd`. */
export function inNamespace(namespaceFd: number): OpenChannel {
  return (listener) => asChild('enter', namespaceFd, listener);
}

/** In this process's own namespace, so that tests of the real helper need no privilege. */
export const here: OpenChannel = (listener) => asChild('relay', 'ignore', listener);

async function asChild(role: string, namespace: number | 'ignore', listener: ChannelListener): Promise<HelperChannel> {
  const child = spawn(helperPath(), [role], { stdio: ['pipe', 'pipe', 'ignore', namespace], env: {} });
  // Without a PID there is nothing to stop, and kill() would signal some other process.
  if (child.pid === undefined || !child.stdin || !child.stdout) {
    const error = await new Promise((resolve) => child.once('error', resolve));
    throw new AgentError('helper_spawn', `cannot start the helper: ${codeOf(error) ?? messageOf(error)}`);
  }
  child.stdin.on('error', () => undefined);
  child.stdout.on('data', (chunk: Buffer) => listener.onBytes(chunk, 0, chunk.length));
  // Unlike 'exit', this waits for the last frame, which may say what went wrong.
  child.once('close', () => listener.onClose());
  // Node.js sends no signal to a child that it has already reaped.
  return { output: child.stdin, kill: () => child.kill('SIGKILL') };
}
