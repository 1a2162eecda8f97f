import { expect } from 'vitest';
import { type Case, passes, timesOut, withoutVersion } from './cases.js';
import { makeKeys } from './keys.js';
import { CLOSED_PORT, handlerOf, type Options, PATIENT_MS, probePort, withServer } from './loopback.js';
import { expand } from './servers.js';

const keys = await makeKeys();

/** Probes the case's server on loopback, and compares the verdict and the request with kubelet's. */
export async function expectKubeletsVerdict(sample: Case, options: Options = {}) {
  const requests: string[] = [];
  const check = async (port: number) => {
    const timeoutMs = timesOut(sample) ? 500 : PATIENT_MS;
    const verdict = await probePort(handlerOf(sample), port, { ...options, timeoutMs });
    expect(verdict).toMatchObject({ ok: passes(sample) });
    const kinds = timesOut(sample) ? ['timeout'] : sample.server ? ['bad-answer', 'hung-up'] : ['refused'];
    if (!verdict.ok) expect(kinds).toContain(verdict.kind);
    if (sample.request) {
      expect(withoutVersion(requests.at(-1)!)).toBe(withoutVersion(expand(sample.request, '127.0.0.1', port)));
    }
  };
  const server = sample.server?.(keys, (request) => requests.push(request));
  await (server ? withServer(server, check) : check(CLOSED_PORT));
}
