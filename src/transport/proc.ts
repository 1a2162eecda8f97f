import { close, open, read } from 'node:fs';
import { stat } from 'node:fs/promises';
import { promisify } from 'node:util';
import { codeOf } from '../errors.js';

export const openFd = promisify(open);
export const closeFd = promisify(close);
const readFd = promisify(read);

/** Resolves with undefined if the process has gone. Any other error must not pass for that. */
export async function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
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

/** Clock ticks from boot to the start of the process, which tells it from a later one with the same PID. */
export async function startTimeOf(pid: number): Promise<number | undefined> {
  const text = await unlessGone(readStart(`/proc/${pid}/stat`, 4000));
  // The command name comes before, in parentheses, and may hold any character.
  return text ? Number(text.slice(text.lastIndexOf(')') + 2).split(' ')[19]) : undefined;
}

export async function namespaceOf(pid: number | 'self', kind = 'net'): Promise<number> {
  return (await stat(`/proc/${pid}/ns/${kind}`)).ino;
}
