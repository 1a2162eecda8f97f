import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tool } from '../cluster/tools/index.js';
import { run } from '../support/run.js';

/** A throwaway self-signed certificate, for the wrong name. */
export async function makeKeys(bits = 2048): Promise<{ key: string; cert: string }> {
  const cwd = mkdtempSync(join(tmpdir(), 'nsprobe-keys-'));
  try {
    const request = `req -x509 -newkey rsa:${bits} -nodes -days 1 -subj /CN=wrong.invalid -keyout key -out cert`;
    await run([await tool('openssl'), ...request.split(' ')], { cwd });
    return { key: readFileSync(join(cwd, 'key'), 'utf8'), cert: readFileSync(join(cwd, 'cert'), 'utf8') };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
