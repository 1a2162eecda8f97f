// The agent's side of native/launcher/reader.h.
import type { Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorName } from 'node:util';
import { Misconfigured } from '../net/failure.js';
import { hasEnded, liveThreadOf, type Task } from '../proc/process.js';
import type { Scanner } from '../proc/scanner.js';
import { AgentError } from '../util/agent-error.js';
import type { Clock } from '../util/clock.js';
import { fullPath, SECRETS_FOLDER } from '../util/secrets-folder.js';
import { Semaphore } from '../util/semaphore.js';
import { type LauncherAddress, naming, sendOrder } from './orders.js';

export const READ_TIMEOUT_MS = 5000;
/** A reader counts until it has really ended, so a hung file system holds no more of the launcher's than these. */
const READERS_PER_POD = 4;

const PROBLEMS: Partial<Record<string, string>> = {
  ENOENT: `does not exist: mount a Secret beneath ${SECRETS_FOLDER} in the probe's container`,
  ENOTDIR: `does not exist: mount a Secret beneath ${SECRETS_FOLDER} in the probe's container`,
  EXDEV: `is behind a link that is absolute or leaves ${SECRETS_FOLDER}: mount the file itself there`,
  ELOOP: 'is behind a loop of links, or a link of /proc: mount the file itself there',
  EACCES:
    "may not be read by the container's user, going by its owner and mode: change those, or mount it from a Secret whose mode lets its owner read",
  E2BIG: "cannot be read: the container's user is in over 4,096 groups",
  EFBIG: 'is over 64 KiB: put only the secret in it',
  ENOSYS: 'cannot be read on this node, which needs Linux 5.6 or later',
};
/** These say nothing about the file. */
const OUT_OF_RESOURCES = new Set(['ENOMEM', 'EMFILE', 'ENFILE', 'EAGAIN']);

export class FileTimeout extends Misconfigured {
  constructor(path: string) {
    super(`${fullPath(path)} could not be read in ${READ_TIMEOUT_MS / 1000} s: its file system may hang`);
  }
}

/** Reads files beneath /run/nsprobe in one pod's containers, through the launcher. */
export class PodFiles {
  readonly #podUid: string;
  readonly #scanner: Pick<Scanner, 'firstProcessOf'>;
  readonly #launcher: LauncherAddress;
  readonly #clock: Clock;
  /** By container and path, until the reader has ended. */
  readonly #reads = new Map<string, Promise<Buffer>>();
  readonly #readers = new Semaphore(READERS_PER_POD);
  readonly #processes = new Map<string, Task>();

  constructor(podUid: string, scanner: Pick<Scanner, 'firstProcessOf'>, launcher: LauncherAddress, clock: Clock) {
    this.#podUid = podUid;
    this.#scanner = scanner;
    this.#launcher = launcher;
    this.#clock = clock;
  }

  /** Rejects with a Misconfigured if the file is at fault, and else with an AgentError. */
  async read(containerId: string, path: string): Promise<Buffer> {
    const process = await this.#processOf(containerId);
    const key = `${containerId} ${path}`;
    const timeout = new AbortController();
    return new Promise((resolve, reject) => {
      const timer = this.#clock.after(READ_TIMEOUT_MS, () => {
        timeout.abort(new FileTimeout(path));
        reject(new FileTimeout(path));
      });
      const order = `file ${naming({ ...process, podUid: this.#podUid, containerId })} ${path}`;
      const reading = this.#reads.get(key) ?? this.#start(key, order, path, timeout.signal);
      void reading.then(resolve, reject).finally(() => timer.cancel());
    });
  }

  /** `signal` ends the wait for a free reader. */
  #start(key: string, order: string, path: string, signal: AbortSignal): Promise<Buffer> {
    const reading = this.#readers
      .run(async () => this.#receive(await sendOrder(this.#launcher, order), path), signal)
      .finally(() => this.#reads.delete(key));
    this.#reads.set(key, reading);
    return reading;
  }

  async #receive(socket: Socket, path: string): Promise<Buffer> {
    // At our goodbye the launcher kills the reader. The connection closes once that has really ended.
    const timer = this.#clock.after(READ_TIMEOUT_MS, () => socket.end());
    const answer = await buffer(socket).catch(() => Buffer.alloc(0));
    timer.cancel();
    socket.destroy();
    return contentOf(answer, path);
  }

  async #processOf(containerId: string): Promise<Task> {
    for (const [id, process] of this.#processes) if (await hasEnded(process)) this.#processes.delete(id);
    const container = { podUid: this.#podUid, containerId };
    const process = this.#processes.get(containerId) ?? (await this.#scanner.firstProcessOf(container));
    const thread = process && (await liveThreadOf(process.pid));
    if (!process || !thread) throw new AgentError('namespace', 'the container that holds the secret has no process');
    this.#processes.set(containerId, process);
    return thread;
  }
}

function contentOf(answer: Buffer, path: string): Buffer {
  const headEnd = answer.indexOf('\n') + 1;
  const [step, errno, length] = answer.toString('latin1', 0, headEnd).split(' ');
  if (answer.length - headEnd !== Number(length)) throw new AgentError('helper_exited', 'the file reader ended early');
  if (step === 'read') return answer.subarray(headEnd);
  if (step === 'kind') throw new Misconfigured(`${fullPath(path)} is not a regular file`);
  if (step === 'link')
    throw new Misconfigured(`${SECRETS_FOLDER} is a link: make it a folder, or mount a Secret there`);
  if (step === 'user') {
    throw new AgentError(
      'namespace',
      "cannot read a secret as its container's user: give the launcher SETUID and SETGID",
    );
  }
  const code = getSystemErrorName(-Number(errno));
  if (step !== 'file') throw new AgentError('namespace', `cannot reach the container's files (${step ?? ''}: ${code})`);
  throw fileProblem(code, path);
}

/** What it means that opening or reading the file failed with that errno. */
export function fileProblem(code: string, path: string): Error {
  if (OUT_OF_RESOURCES.has(code)) return new AgentError('resources', `cannot read a secret (${code})`);
  return new Misconfigured(`${fullPath(path)} ${PROBLEMS[code] ?? `cannot be read (${code})`}`);
}
