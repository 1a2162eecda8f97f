// The ways to start a helper. Each gives a child whose IPC channel brings its replies.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getSystemErrorName } from 'node:util';
import { AgentError } from '../util/agent-error.js';
import { codeOf, messageOf } from '../util/errors.js';
import { helperPath } from './helper-path.js';
import { type LauncherAddress, refusalIn, unreachable } from './orders.js';

export interface HelperProcess {
  readonly child: ChildProcess;
  /** Carries requests. The helper lasts until it is closed. */
  readonly lifeline: Socket;
  /** Ends the helper, even a stopped one. */
  kill(): void;
  /** Why the helper never ran, once the child has closed. */
  whyNotStarted(): AgentError | undefined;
}

type Spawned = Pick<HelperProcess, 'child' | 'lifeline'>;

/** A live thread of one of a container's processes, through which a helper enters the pod. */
export interface Entrance {
  readonly containerId: string;
  readonly pid: number;
  readonly startTime: number;
}

/** Each spawn blocks for about 2 ms, so each gets a turn of the event loop to itself. */
let spawnTurn: Promise<void> = Promise.resolve();

/** The child only passes its channel and the lifeline to the launcher, and exits. */
export async function throughLauncher(launcher: LauncherAddress, entrance: Entrance): Promise<HelperProcess> {
  const order = `helper ${entrance.pid} ${entrance.startTime} ${entrance.containerId}\n`;
  const { child, lifeline } = await spawnChild(['hand-over', await launcher.socketPath(), order]);
  let answer = '';
  lifeline.on('data', (chunk: Buffer) => (answer += chunk.toString()));
  return {
    child,
    lifeline,
    kill: () => {
      if (answer === '' && !lifeline.readableEnded) launcher.onSilence?.();
      child.kill('SIGKILL');
      lifeline.destroy();
    },
    whyNotStarted: () => {
      if (answer !== '') return refusalIn(answer);
      return unreachable(child.exitCode ? getSystemErrorName(-child.exitCode) : 'it hung up');
    },
  };
}

/** By this process's own privilege, in any namespace. The caller keeps `namespaceFd`. */
export async function inNamespace(namespaceFd: number): Promise<HelperProcess> {
  return asChild(await spawnChild([], namespaceFd));
}

/** In this process's own namespace, which needs no privilege. */
export async function here(): Promise<HelperProcess> {
  return asChild(await spawnChild(['here']));
}

function asChild({ child, lifeline }: Spawned): HelperProcess {
  // Node.js sends no signal to a child that it has already reaped.
  return { child, lifeline, kill: () => child.kill('SIGKILL'), whyNotStarted: () => undefined };
}

async function spawnChild(args: string[], namespaceFd: number | 'ignore' = 'ignore'): Promise<Spawned> {
  await (spawnTurn = spawnTurn.then(() => nextTurn()));
  let child: ChildProcess;
  try {
    child = spawn(helperPath(), args, { stdio: ['ignore', 'ignore', 'ignore', 'ipc', 'pipe', namespaceFd], env: {} });
  } catch (error) {
    throw spawnError(error);
  }
  // Without a PID there is nothing to stop, and kill() would signal some other process.
  if (child.pid === undefined) throw spawnError(await new Promise((resolve) => child.once('error', resolve)));
  const lifeline = child.stdio[4] as Socket;
  lifeline.on('error', () => lifeline.destroy());
  return { child, lifeline };
}

function spawnError(error: unknown): AgentError {
  return new AgentError('helper_spawn', `cannot start the helper: ${codeOf(error) ?? messageOf(error)}`);
}
