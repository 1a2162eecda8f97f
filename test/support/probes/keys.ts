import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tool } from '../cluster/tools/index.js';
import { run } from '../run.js';

/** A throwaway self-signed certificate, by default for the wrong name: RSA of that many bits, or an elliptic curve. */
export async function makeKeys(bits: number | 'ec' = 2048, names?: string): Promise<{ key: string; cert: string }> {
  const cwd = mkdtempSync(join(tmpdir(), 'nsprobe-keys-'));
  try {
    const kind = bits === 'ec' ? 'ec -pkeyopt ec_paramgen_curve:P-256' : `rsa:${bits}`;
    const request = `req -x509 -newkey ${kind} -nodes -days 1 -subj /CN=wrong.invalid -keyout key -out cert`;
    await run(
      [await tool('openssl'), ...request.split(' '), ...(names ? ['-addext', `subjectAltName=${names}`] : [])],
      { cwd },
    );
    return { key: readFileSync(join(cwd, 'key'), 'utf8'), cert: readFileSync(join(cwd, 'cert'), 'utf8') };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
