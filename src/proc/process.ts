import { close, open, read } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { promisify } from 'node:util';
import { codeOf } from '../util/errors.js';

export const openFd = promisify(open);
export const closeFd = promisify(close);
const readFd = promisify(read);

/** Enough to find one that lives, however many a pod makes. */
const THREADS_TRIED = 4;

/** A process or a thread. */
export interface Task {
  readonly pid: number;
  /** Clock ticks from boot to its start, which tell it from a later one with the same PID. */
  readonly startTime: number;
}

interface Stat extends Task {
  /** This thread has ended. If it is the main one, the process may go on in others. */
  readonly isZombie: boolean;
  readonly threads: number;
}

/** Resolves with undefined if the process has gone. Any other error must not pass for that. */
export async function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

/** For a search, in which a process that a security policy hides must not hide the others. */
export async function unlessGoneOrHidden<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await unlessGone(work);
  } catch (error) {
    if (codeOf(error) === 'EACCES' || codeOf(error) === 'EPERM') return undefined;
    throw error;
  }
}

/** Reads the start of a file, off the event loop: /proc can wait on kernel locks, and a pod decides some sizes. */
export async function readStart(path: string, maxBytes: number): Promise<string> {
  const fd = await openFd(path, 'r');
  try {
    const buffer = Buffer.allocUnsafe(4000);
    let text = '';
    while (text.length < maxBytes) {
      const { bytesRead } = await readFd(fd, buffer, 0, buffer.length, null);
      if (bytesRead === 0) break;
      text += buffer.toString('latin1', 0, bytesRead);
    }
    return text;
  } finally {
    await closeFd(fd);
  }
}

/** From the state on. The command name comes before that, in parentheses, and may hold any character. */
export function statFieldsIn(text: string): string[] {
  return text.slice(text.lastIndexOf(')') + 2).split(' ');
}

export async function statOf(pid: number): Promise<Stat | undefined> {
  const text = await unlessGone(readStart(`/proc/${pid}/stat`, 4000));
  if (!text) return undefined;
  const fields = statFieldsIn(text);
  return { pid, startTime: Number(fields[19]), isZombie: fields[0] === 'Z', threads: Number(fields[17]) };
}

/** The main thread or, if that has ended, another: /proc shows no namespace for a thread that has ended. */
export async function liveThreadOf(pid: number): Promise<Task | undefined> {
  const main = await statOf(pid);
  if (!main?.isZombie) return main;
  const threads = (await unlessGone(readdir(`/proc/${pid}/task`))) ?? [];
  for (const id of threads.slice(0, THREADS_TRIED)) {
    const thread = await statOf(Number(id));
    if (thread && !thread.isZombie) return thread;
  }
  return undefined;
}

/** Whether every thread of the process has ended. False if that cannot be told. */
export async function hasEnded({ pid, startTime }: Task): Promise<boolean> {
  try {
    const now = await statOf(pid);
    return now?.startTime !== startTime || (now.isZombie && now.threads <= 1);
  } catch {
    return false;
  }
}

/** Whether it is process 1 of a PID namespace directly below the node's. */
export async function isInit(pid: number): Promise<boolean> {
  // The line comes after the process's groups, of which there may be many.
  const status = await unlessGone(readStart(`/proc/${pid}/status`, 64 * 1024));
  return /^NSpid:\t\d+\t1$/m.test(status ?? '');
}

/** It needs the privilege to look into the process. */
export async function namespaceOf(pid: number | 'self', kind = 'net'): Promise<number> {
  return (await stat(`/proc/${pid}/ns/${kind}`)).ino;
}
