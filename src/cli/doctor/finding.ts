import { type Check, check } from '../../transport/preflight.js';

export interface Finding {
  readonly name: string;
  readonly status: 'ok' | 'failed' | 'skipped';
  /** What was found and, if that is wrong, how to fix it. */
  readonly message: string;
}

export function findingOf({ name, ok, message }: Check): Finding {
  return { name, status: ok ? 'ok' : 'failed', message };
}

/** `test` gives what it found, or throws. */
export async function examine(name: string, fix: string, test: () => Promise<string>): Promise<Finding> {
  return findingOf(await check(name, fix, test));
}

export function skipped(name: string, message: string): Finding {
  return { name, status: 'skipped', message };
}
