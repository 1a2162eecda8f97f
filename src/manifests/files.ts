import { constants, createReadStream } from 'node:fs';
import { access, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { printable } from '../util/printable.js';
import { inMib, MANIFEST_LIMITS } from '../yaml/limits.js';
import { ManifestError } from '../yaml/located.js';
import { decodeSource, type Source } from '../yaml/source.js';
import type { Warning } from './warnings.js';

/** A file that could not be read or parsed. */
export interface Unreadable {
  readonly file: string;
  readonly line?: number;
  readonly message: string;
}

const CAUSES: Partial<Record<string, string>> = {
  ENOENT: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'this folder holds no .yaml, .yml or .json file',
};

/** Puts the manifests beneath each folder in its place. A folder that has none stays, and fails to be read. */
export async function expandFolders(paths: readonly string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths) {
    const inside = path === '-' ? [] : await manifestsBeneath(path);
    files.push(...(inside.length > 0 ? inside : [path]));
  }
  return [...new Set(files)];
}

async function manifestsBeneath(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => undefined);
  // Reading it as a file says what is wrong, if anything is.
  if (!entries) return [folder];
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
    if (entry.isDirectory()) files.push(...(await manifestsBeneath(path)));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(path);
  }
  return files;
}

/** Runs `use` on a file, or on standard input for `-`. */
export async function withManifest<T>(path: string, use: (source: Source) => T): Promise<{ result: T } | Unreadable> {
  const file = fileName(path);
  let bytes: Buffer;
  try {
    bytes = await readWithinLimit(path === '-' ? process.stdin : createReadStream(path));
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

async function readWithinLimit(stream: AsyncIterable<Buffer | string>): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    length += chunk.length;
    if (length > MANIFEST_LIMITS.fileBytes)
      throw new Error(`this is over ${inMib(MANIFEST_LIMITS.fileBytes)}: split it`);
    chunks.push(Buffer.from(chunk));
  }
  return Buffer.concat(chunks);
}

/** Replaces a file whole or not at all. Throws where that would change a byte that the edit does not. */
export async function rewrite(path: string, source: Source, text: string): Promise<void> {
  const bytes = source.encode(text);
  if (!bytes) throw new Error('it has bytes that are not UTF-8, which would be lost: save it as UTF-8');
  if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
  // A rename would also replace a file that is read-only.
  await access(path, constants.W_OK);
  await writeFileAtomic(path, bytes);
}

export function fileName(path: string): string {
  return path === '-' ? '<stdin>' : path;
}

/** The `file:line: message` form that editors and CI systems link to. */
export function describePlace({ file, line, message }: Unreadable): string {
  return `${printable(file, Infinity)}${line === undefined ? '' : `:${line}`}: ${message}`;
}

export function describeWarning(file: string, { line, object, message }: Warning): string {
  return describePlace({ file, line, message: `warning: ${object}: ${message}` });
}
