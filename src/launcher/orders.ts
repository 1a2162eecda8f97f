// The agent's side of native/launcher/orders.c.
import { connect, type Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import type { Task } from '../proc/process.js';
import { AgentError } from '../util/agent-error.js';
import { codeOf, messageOf } from '../util/errors.js';

export const ANSWER_TIMEOUT_MS = 5000;

/** Where a launcher listens. */
export interface LauncherAddress {
  /** A path, or `@` and a name in the abstract namespace. Rejects with a LauncherError. */
  socketPath(): Promise<string>;
  /** The launcher has left an order unanswered. */
  onSilence?(): void;
}

/** `code` is the errno with which the launcher refused, if it did. */
export class LauncherError extends AgentError {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super('helper_spawn', message);
  }
}

/** A live thread of one of a container's processes, through which a helper or a reader enters the pod. */
export interface Entrance extends Task {
  readonly podUid: string;
  readonly containerId: string;
}

/** As an order has it. */
export function naming({ pid, startTime, podUid, containerId }: Entrance): string {
  return `${pid} ${startTime} ${podUid} ${containerId}`;
}

/** As Node.js takes it. */
export async function socketPathOf(launcher: LauncherAddress): Promise<string> {
  return (await launcher.socketPath()).replace(/^@/, '\0');
}

export function unreachable(why: string): LauncherError {
  return new LauncherError(`cannot reach the launcher (${why})`);
}

/** Undefined if the launcher's answer, an errno on a line, is a yes. */
export function refusalIn(answer: string): LauncherError | undefined {
  const errno = parseInt(answer);
  if (errno === 0) return undefined;
  const code = errno > 0 ? getSystemErrorName(-errno) : 'EPROTO';
  if (code === 'EMLINK') return new LauncherError('the launcher is at its limit for this node', code);
  return new LauncherError(`the launcher refused with ${code}`, code);
}

/**
 * Resolves with the connection once the launcher has said yes. It is paused, and what the order started lasts until
 * it is closed. Rejects with a LauncherError.
 */
export async function sendOrder(launcher: LauncherAddress, order: string): Promise<Socket> {
  const socket = connect(await socketPathOf(launcher));
  socket.write(`${order}\n`);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Socket>((resolve, reject) => {
      const giveUp = (): void => {
        if (socket.bytesRead > 0 || socket.destroyed) return;
        launcher.onSilence?.();
        reject(unreachable('no answer'));
      };
      // After a stall, timers run before sockets are read: the answer may be waiting there.
      timer = setTimeout(() => setImmediate(giveUp), ANSWER_TIMEOUT_MS);
      socket.on('error', (error) => reject(unreachable(codeOf(error) ?? messageOf(error))));
      socket.once('close', () => reject(unreachable('it hung up')));
      socket.once('data', (chunk: Buffer) => {
        const refusal = refusalIn(chunk.toString());
        socket.pause().unshift(chunk.subarray(chunk.indexOf('\n') + 1));
        if (refusal) reject(refusal);
        else resolve(socket);
      });
    });
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

export async function ping(launcher: LauncherAddress): Promise<void> {
  (await sendOrder(launcher, 'ping')).destroy();
}
