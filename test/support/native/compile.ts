import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { REPO, run } from '../run.js';

/** Compiles a program of this folder, for the test that is running. `more` are flags and other sources. */
export async function compile(name: string, ...more: string[]): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), `nsprobe-${name}-`));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const flags = ['-Wall', '-Wextra', '-Werror', '-pthread', '-o', join(folder, name)];
  await run(['cc', ...flags, `test/support/native/${name}.c`, ...more], { cwd: REPO });
  return join(folder, name);
}

export const compileHostile = () => compile('hostile', 'native/common.c', '-static', '-s');
