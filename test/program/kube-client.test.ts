import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { ApiClient } from '../../src/kube/client.js';
import { podsOfNode } from '../../src/kube/list-watch.js';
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

describe('with node-scoped reads', () => {
  const AS_NODE = { 'impersonate-user': 'system:node:worker-1' };

  /** Gives what the server saw of the request that `send` makes. */
  async function seen(send: (client: ApiClient) => Promise<unknown>, nodeScopedReads = true) {
    let result: unknown[] = [];
    const answer: RequestListener = (request, response) => {
      const { pathname, searchParams } = new URL(request.url!, 'https://server');
      const as = Object.entries(request.headers).filter(([name]) => name.startsWith('impersonate-'));
      result = [pathname, Object.fromEntries(searchParams), Object.fromEntries(as)];
      emptyList(request, response);
    };
    const client = await ApiClient.connect({
      kubeconfig: await serve({ answer }),
      nodeName: 'worker-1',
      nodeScopedReads,
    });
    await send(client).finally(() => client.close());
    return result;
  }
  const watch = (client: ApiClient) =>
    client.stream(`${podsOfNode('worker-1')}&watch=true`, () => undefined, new AbortController().signal);

  it('watches pods as the node, and only when told to', async () => {
    const query = { fieldSelector: 'spec.nodeName=worker-1', watch: 'true' };
    expect(await seen(watch)).toEqual(['/api/v1/pods', query, AS_NODE]);
    expect(await seen(watch, false)).toEqual(['/api/v1/pods', query, {}]);
  });

  it.for([
    ['', 'spec.nodeName=worker-1'],
    ['?fieldSelector=metadata.name%3Dweb', 'metadata.name=web,spec.nodeName=worker-1'],
  ] as const)('narrows the list %j to the node, as the node authorizer demands', async ([query, fieldSelector]) => {
    const path = '/api/v1/namespaces/shop/pods';
    expect(await seen((client) => client.request('GET', path + query))).toEqual([path, { fieldSelector }, AS_NODE]);
  });

  it.for([
    ['PATCH', '/api/v1/namespaces/shop/pods/web/status'],
    ['POST', '/api/v1/namespaces/shop/events'],
    ['GET', '/api/v1/namespaces/pods/events'],
  ] as const)('sends %s %s as itself', async ([method, path]) => {
    expect(await seen((client) => client.request(method, path))).toEqual([path, {}, {}]);
  });

  it("asks for the node's name, and refuses a kubeconfig that impersonates already", async () => {
    const options = { kubeconfig: await serve({}), nodeScopedReads: true };
    await expect(ApiClient.connect(options)).rejects.toThrow('pass --node-name');
    writeFileSync(
      options.kubeconfig,
      readFileSync(options.kubeconfig, 'utf8').replace('"token":', '"as":"jo","token":'),
    );
    await expect(ApiClient.connect({ ...options, nodeName: 'worker-1' })).rejects.toThrow('remove as');
  });
});
