import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { printable } from '../printable.js';
import { ManifestError } from './located.js';
import { decodeSource, type Source } from './source.js';

/** A file that could not be read or parsed. */
export interface Unreadable {
  readonly file: string;
  readonly line?: number;
  readonly message: string;
}

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'this is a folder: name the files in it',
};

/** Runs `use` on a file, or on standard input for `-`. */
export async function withManifest<T>(path: string, use: (source: Source) => T): Promise<{ result: T } | Unreadable> {
  const file = fileName(path);
  let bytes: Buffer;
  try {
    bytes = await (path === '-' ? buffer(process.stdin) : readFile(path));
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    return { file, message: CAUSES[code] ?? message };
  }
  const source = decodeSource(bytes);
  // What a failed export, or a failed command before the pipe, leaves. It must not pass for clean.
  if (source.text.trim() === '') return { file, message: 'this is empty: give a YAML or JSON manifest' };
  try {
    return { result: use(source) };
  } catch (error) {
    if (error instanceof ManifestError) return { file, line: error.line, message: printable(error.message) };
    throw error;
  }
}

export function fileName(path: string): string {
  return path === '-' ? '<stdin>' : path;
}

/** The `file:line: message` form that editors and CI systems link to. */
export function describePlace({ file, line, message }: Unreadable): string {
  return `${file}${line === undefined ? '' : `:${line}`}: ${message}`;
}
