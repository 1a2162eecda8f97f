import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ApiClient } from '../../src/kube/client.js';
import { tool } from '../support/cluster/tools/index.js';
import { FakeClock, T0 } from '../support/fake-clock.js';
import { REPO, run } from '../support/run.js';

const folder = mkdtempSync(join(tmpdir(), 'nsprobe-client-'));
const read = (name: string) => readFileSync(join(folder, name));

async function issue(name: string, issuer?: string, addresses?: string): Promise<void> {
  const command = [
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1',
    `-subj /CN=${name} -keyout ${name}.key -out ${name}.pem`,
    issuer && `-CA ${issuer}.pem -CAkey ${issuer}.key`,
    addresses && `-addext subjectAltName=${addresses}`,
  ];
  await run([await tool('openssl'), ...command.filter(Boolean).join(' ').split(' ')], { cwd: folder });
}

beforeAll(async () => {
  await issue('root');
  await issue('intermediate', 'root');
  await issue('sibling', 'root');
  await issue('server', 'intermediate', 'IP:127.0.0.1,IP:::1');
  await issue('elsewhere', 'intermediate', 'IP:127.0.0.2,IP:::2');
});
afterAll(() => rmSync(folder, { recursive: true }));

const emptyList: RequestListener = (_, response) => response.end('{"metadata":{},"items":[]}');

/** Starts an API server, and returns a kubeconfig for it. */
async function serve({ host = '127.0.0.1', identity = 'server', ca = 'root', answer = emptyList }): Promise<string> {
  const cert = Buffer.concat([read(`${identity}.pem`), read('intermediate.pem')]);
  const server = createServer({ cert, key: read(`${identity}.key`) }, answer).listen(0, host);
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const url = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  const config = {
    clusters: [{ name: 'test', cluster: { server: url, 'certificate-authority': join(folder, `${ca}.pem`) } }],
    users: [{ name: 'test', user: { token: 'token' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
  const path = join(folder, `${port}.kubeconfig`);
  writeFileSync(path, JSON.stringify(config));
  return path;
}

describe.for(['node20', 'node24'] as const)('on %s', (node) => {
  /** Makes a request and reads a stream, which connect in different ways, and gives the outcome of each. */
  async function connect(kubeconfig: string): Promise<unknown> {
    const script = `
      const { ApiClient } = await import('./src/kube/client.ts');
      const client = await ApiClient.connect({ kubeconfig: process.argv[1] });
      const calls = [client.request('GET', '/'), client.stream('/', () => {}, new AbortController().signal)];
      console.log(JSON.stringify(await Promise.all(calls.map((call) => call.then(() => 'ok', (error) => error.code)))));
      await client.close();`;
    const command = [await tool(node), '--import', 'tsx', '--input-type=module', '--eval', script, kubeconfig];
    return JSON.parse((await run(command, { cwd: REPO })).stdout);
  }

  it.for([
    ['trusts a CA that is an intermediate', { ca: 'intermediate' }, 'ok'],
    ["does not trust that CA's sibling", { ca: 'sibling' }, 'UNABLE_TO_GET_ISSUER_CERT_LOCALLY'],
    ['verifies an IPv6 address', { host: '::1' }, 'ok'],
    [
      "refuses another IPv6 address's certificate",
      { host: '::1', identity: 'elsewhere' },
      'ERR_TLS_CERT_ALTNAME_INVALID',
    ],
    ["refuses another IPv4 address's certificate", { identity: 'elsewhere' }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ] as const)('%s', async ([, server, outcome]) => {
    expect(await connect(await serve(server))).toEqual([outcome, outcome]);
  });
});

it.for([
  ['32', '{}', 32_000],
  [new Date(T0 + 45_000).toUTCString(), 'busy', 45_000],
  ['1', '{"details":{"retryAfterSeconds":20}}', 20_000],
  ['86400', 'null', 600_000],
  ['-5', '{}', 0],
  ['soon', '{}', 0],
] as const)('reads Retry-After: %s with the body %s as %d ms', async ([header, body, retryAfterMs]) => {
  const kubeconfig = await serve({
    answer: (_, response) => response.writeHead(429, { 'retry-after': header }).end(body),
  });
  const client = await ApiClient.connect({ kubeconfig }, new FakeClock());
  onTestFinished(() => client.close());
  await expect(client.request('GET', '/')).rejects.toMatchObject({ status: 429, retryAfterMs });
});
