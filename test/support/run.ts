import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const REPO = fileURLToPath(new URL('../..', import.meta.url)).replace(/\/$/, '');

/** The built program. */
export const NSPROBE = `${REPO}/bin/nsprobe.js`;

export interface RunOptions {
  cwd?: string;
  /** Added to this process's environment; undefined removes a variable. */
  env?: NodeJS.ProcessEnv;
  input?: string;
  /** Return a non-zero exit code instead of throwing. */
  allowFailure?: boolean;
}

export interface RunResult {
  /** Null if a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end, with no shell. A failure throws an error that holds the end of its output. */
export async function run(command: readonly string[], options: RunOptions = {}): Promise<RunResult> {
  const child = spawn(command[0]!, command.slice(1), { cwd: options.cwd, env: { ...process.env, ...options.env } });
  const result: RunResult = { code: null, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text: string) => (result.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (result.stderr += text));
  child.stdin.on('error', () => undefined).end(options.input);
  result.code = await new Promise((resolve, reject) => child.on('error', reject).on('close', resolve));
  if (result.code !== 0 && !options.allowFailure) {
    const output = `${result.stdout.slice(-2000)}${result.stderr.slice(-4000)}`;
    throw new Error(`${command.join(' ')} exited with ${String(result.code)}:\n${output}`);
  }
  return result;
}
