// The keeper over time. test/e2e/chart/certificate.test.ts has it on a real API server.
import { X509Certificate } from 'node:crypto';
import { expect, it } from 'vitest';
import { keepCertificate } from '../../../src/certificate/keeper.js';
import { makeKeyPair } from '../../../src/certificate/self-signed.js';
import type { RequestClient } from '../../../src/kube/api.js';
import { FakeClock, T0 } from '../../support/fake-clock.js';

const HOST = 'nsprobe-webhook.ops.svc';
const [MINUTE, DAY] = [60_000, 86_400_000];

function keeper(data: Record<string, string> = {}, annotations: object = { 'nsprobe.io/inject-ca': 'true' }) {
  const configuration = () => ({
    metadata: { annotations },
    webhooks: [{ name: 'a', clientConfig: { caBundle: '' } }],
  });
  const stored = { secrets: { data }, mutating: configuration(), validating: configuration() };
  const patched: string[] = [];
  const request = (method: string, path: string, body?: object) => {
    const name = /secrets|mutating|validating/.exec(path)![0] as keyof typeof stored;
    if (method === 'PATCH') patched.push(name);
    return Promise.resolve(Object.assign(stored[name], { ...body, metadata: { annotations } }));
  };
  const clock = new FakeClock();
  return {
    cert: () => atob(stored.secrets.data['tls.crt']!),
    trusted: () => atob(stored.validating.webhooks[0]!.clientConfig.caBundle),
    /** Returns what it wrote. */
    async passAfter(ms: number) {
      await clock.advance(ms);
      const client = { request } as RequestClient;
      await keepCertificate({ client, clock, log: { info: () => undefined }, ownNamespace: 'ops' });
      return patched.splice(0);
    },
  };
}

it('makes a certificate for the Service that can sign no other, and then writes nothing', async () => {
  const kept = keeper();
  expect(await kept.passAfter(0)).toEqual(['secrets', 'mutating', 'validating']);
  const certificate = new X509Certificate(kept.cert());
  expect([certificate.checkHost(HOST), certificate.ca, kept.trusted()]).toEqual([HOST, false, kept.cert()]);
  expect([await kept.passAfter(MINUTE), await kept.passAfter(244 * DAY)]).toEqual([[], []]);
});

it('renews it 120 days before its end, and has the old one trusted for 10 minutes more', async () => {
  const kept = keeper();
  await kept.passAfter(0);
  const old = kept.cert();
  expect(await kept.passAfter(245 * DAY)).toContain('secrets');
  expect([await kept.passAfter(9 * MINUTE), kept.trusted()]).toEqual([[], kept.cert() + old]);
  expect([await kept.passAfter(MINUTE), kept.trusted()]).toEqual([['mutating', 'validating'], kept.cert()]);
});

it.each([
  ['is for another namespace', () => makeKeyPair('nsprobe-webhook.other.svc', T0)],
  ['is not yet valid', () => makeKeyPair(HOST, T0 + DAY)],
  ['has the wrong key', async () => ({ ...(await makeKeyPair(HOST, T0)), key: (await makeKeyPair(HOST, T0)).key })],
  ['is no certificate', () => ({ cert: 'x', key: 'y' })],
])('replaces a stored pair that %s', async (_, make) => {
  const { cert, key } = await make();
  expect(await keeper({ 'tls.crt': btoa(cert), 'tls.key': btoa(key) }).passAfter(0)).toContain('secrets');
});

it('leaves alone a configuration that has gone over to another source', async () => {
  expect(await keeper({}, {}).passAfter(0)).toEqual(['secrets']);
});
