import { describe, expect, test } from 'vitest';
import { type Case, CASES, passes, RECORDED, timesOut, withoutVersion } from '../../support/probes/cases.js';
import { makeKeys } from '../../support/probes/keys.js';
import { CLOSED_PORT, handlerOf, PATIENT_MS, probePort, withServer } from '../../support/probes/loopback.js';
import { expand } from '../../support/probes/servers.js';

const keys = await makeKeys();

async function check(sample: Case, port: number, requests: string[]) {
  const verdict = await probePort(handlerOf(sample), port, { timeoutMs: timesOut(sample) ? 500 : PATIENT_MS });
  expect(verdict).toMatchObject({ ok: passes(sample) });
  const kinds = timesOut(sample) ? ['timeout'] : sample.server ? ['bad-answer', 'hung-up'] : ['refused'];
  if (!verdict.ok) expect(kinds).toContain(verdict.kind);
  if (sample.request) {
    expect(withoutVersion(requests.at(-1)!)).toBe(withoutVersion(expand(sample.request, '127.0.0.1', port)));
  }
}

test('every recorded case is here, and names are unique', () => {
  expect(RECORDED).toHaveLength(41);
  expect(new Set(CASES.map(({ name }) => name)).size).toBe(CASES.length);
});

describe.concurrent("kubelet's verdict and request", () => {
  test.each(CASES)('$name', async (sample) => {
    const requests: string[] = [];
    const server = sample.server?.(keys, (request) => requests.push(request));
    await (server ? withServer(server, (port) => check(sample, port, requests)) : check(sample, CLOSED_PORT, []));
  });
});
