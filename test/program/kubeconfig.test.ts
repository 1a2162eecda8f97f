// Each kubeconfig is given to kubectl and to nsprobe, which must reach the same mock server as the same user.
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { afterAll, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { proxyFor } from '../../src/kube/config/proxy.js';
import { tool } from '../support/cluster/tools/index.js';
import { makeKeys } from '../support/probes/keys.js';
import { REPO, run } from '../support/run.js';

const folder = mkdtempSync(join(tmpdir(), 'nsprobe-kubeconfig-'));
const [serverKeys, userKeys] = [await makeKeys('ec', 'DNS:api.test,IP:127.0.0.1'), await makeKeys('ec')];
const base64 = (text: string) => Buffer.from(text).toString('base64');
const servers: net.Server[] = [];
let seen: string[] = [];

async function listen(server: net.Server) {
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as net.AddressInfo).port;
}

const DISCOVERY: Record<string, object> = {
  api: { kind: 'APIVersions', versions: ['v1'] },
  apis: { kind: 'APIGroupList', groups: [] },
  v1: { groupVersion: 'v1', resources: [{ name: 'pods', kind: 'Pod', namespaced: true, verbs: ['list'] }] },
};

function api(name: string): http.RequestListener {
  return ({ url, headersDistinct, socket }, response) => {
    const { pathname, searchParams } = new URL(url!, 'http://any');
    const identity = Object.entries(headersDistinct).filter(([header]) => /^(authorization|impersonate-)/.test(header));
    const certificate = 'encrypted' in socket && (socket as TLSSocket).getPeerX509Certificate()?.subject;
    if (pathname.endsWith('/pods')) seen.push(JSON.stringify([name, pathname, identity.sort(), certificate]));
    const metadata = searchParams.has('continue') ? {} : { continue: 'more' };
    const body = DISCOVERY[pathname.split('/').at(-1)!] ?? { apiVersion: 'v1', kind: 'PodList', metadata, items: [] };
    response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  };
}

const secure = (name: string) =>
  listen(https.createServer({ ...serverKeys, requestCert: true, rejectUnauthorized: false }, api(name)));
const [dev, prod, hidden] = [await secure('dev'), await secure('prod'), await secure('behind a proxy')];
const plain = await listen(http.createServer(api('plain')));

/** Whatever it is asked for, a proxy leads to the hidden server. */
function relay(client: Duplex, answer: string | Buffer) {
  const upstream = net.connect(hidden, '127.0.0.1', () => client.write(answer));
  for (const end of [client, upstream]) end.on('error', () => undefined).on('close', () => upstream.destroy());
  client.pipe(upstream).pipe(client);
}
const httpProxy = await listen(
  http.createServer().on('connect', ({ headers }: http.IncomingMessage, client: Duplex) => {
    if (headers['proxy-authorization'] === `Basic ${base64('me:p@ss')}`) relay(client, 'HTTP/1.1 200 OK\r\n\r\n');
    else client.end('HTTP/1.1 407 Who\r\n\r\n');
  }),
);
const socksProxy = await listen(
  net.createServer((client) =>
    client.once('data', () => {
      client.once('data', () => relay(client, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0))).write(Buffer.of(5, 0));
    }),
  ),
);

afterAll(() => {
  for (const server of servers) server.close();
  rmSync(folder, { recursive: true });
});

function config(name: string, cluster: object = {}, user: object = { token: name }, more: object = {}) {
  const server = `https://127.0.0.1:${name === 'prod' ? prod : dev}`;
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority': 'ca.pem', ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: name } }],
    'current-context': name,
    ...more,
  };
}
const withUser = (user: object) => [config('dev', {}, user)];
const withCluster = (cluster: object) => [config('dev', cluster)];

const PLUGIN = `#!/bin/sh
echo "sign in here" >&2; echo "$KUBERNETES_EXEC_INFO" >>"$RUNS"
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": '"$1}"`;
const exec = (status: object, more = {}) => ({
  apiVersion: 'client.authentication.k8s.io/v1',
  command: './plugin',
  args: [JSON.stringify(status).replaceAll('\\', '\\\\')],
  env: [{ name: 'RUNS', value: join(folder, 'runs') }],
  interactiveMode: 'IfAvailable',
  ...more,
});
const FILES = {
  'ca.pem': serverKeys.cert,
  cert: userKeys.cert,
  key: userKeys.key,
  token: 'from-file\n',
  plugin: PLUGIN,
};
const JWT = ['{}', '{"exp":99999999999}', 'x'].map((part) => Buffer.from(part).toString('base64url')).join('.');

type File = object | string | Buffer | null;
interface Extra {
  env?: NodeJS.ProcessEnv;
  args?: string[];
  /** Indexes of the files, for KUBECONFIG. */
  order?: number[];
}

/** Null is a file that does not exist. */
async function compare(files: File[], { env, args = [], order }: Extra = {}) {
  const home = mkdtempSync(join(folder, 'case'));
  mkdirSync(join(home, 'configs'));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(home, 'configs', name), text, { mode: 0o755 });
  const paths = files.map((file, index) => {
    const path = join(home, 'configs', String(index));
    if (file !== null) writeFileSync(path, typeof file === 'string' || Buffer.isBuffer(file) ? file : stringify(file));
    return path;
  });
  const KUBECONFIG = (order?.map((index) => paths[index]) ?? paths).join(':');
  const unset = ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);
  const settings = { ...Object.fromEntries(unset.map((name) => [name, undefined])), HOME: home, KUBECONFIG, ...env };

  const observe = async (command: string[]) => {
    seen = [];
    writeFileSync(join(folder, 'runs'), '');
    const { code, stderr } = await run([...command, ...args], { cwd: home, env: settings, allowFailure: true });
    const runs = readFileSync(join(folder, 'runs'), 'utf8').match(/.+/g) ?? [];
    return { code, stderr, same: { seen, runs: runs.map((line) => JSON.parse(line) as unknown) } };
  };
  const kubectl = await observe([await tool('kubectl'), 'get', 'pods']);
  return { kubectl, nsprobe: await observe([process.execPath, join(REPO, 'bin/nsprobe.js'), 'release']) };
}

it.each<[string, File[], Extra?]>([
  ['two files, each with a current-context', [config('dev'), config('prod')]],
  ['the context of the second', [config('dev'), config('prod')], { args: ['--context', 'prod'] }],
  ['an empty current-context first', [config('dev', {}, undefined, { 'current-context': '' }), config('prod')]],
  ['a name in two files', [config('dev'), config('dev', { server: `https://127.0.0.1:${prod}` }, { as: 'other' })]],
  ['a file twice, a missing one and an empty one', [null, '', config('dev')], { order: [0, 1, 2, 2] }],
  ['an unused entry with no server', [config('dev'), { clusters: [{ name: 'x', cluster: {} }], users: null }]],
  ['JSON', [JSON.stringify(config('dev'))]],
  ['UTF-16', [Buffer.from(`\uFEFF${stringify(config('dev')).replaceAll('\n', '\r\n')}`, 'utf16le')]],
  ['tokenFile', withUser({ tokenFile: 'token' })],
  ['a token and a tokenFile', withUser({ token: 'inline', tokenFile: 'token' })],
  ['a password', withUser({ username: 'me', password: 'pw' })],
  ['a certificate', withUser({ 'client-certificate': 'cert', 'client-key-data': base64(userKeys.key) })],
  [
    'impersonation',
    withUser({ token: 'a', as: 'b', 'as-uid': '1', 'as-groups': ['c', 'd'], 'as-user-extra': { 'x.io/y': ['z'] } }),
  ],
  [
    'oidc',
    withUser({
      'auth-provider': {
        name: 'oidc',
        config: { 'id-token': JWT, 'client-id': 'a', 'idp-issuer-url': 'https://127.0.0.1:9' },
      },
    }),
  ],
  ['a plain http server', withCluster({ server: `http://127.0.0.1:${plain}` })],
  ['a server with no scheme', withCluster({ server: `127.0.0.1:${plain}` })],
  ['a server with a path', withCluster({ server: `https://127.0.0.1:${dev}/k8s/c-1/` })],
  ['tls-server-name', withCluster({ server: `https://localhost:${dev}`, 'tls-server-name': 'api.test' })],
  ['no verification', withCluster({ 'certificate-authority': null, 'insecure-skip-tls-verify': true })],
  ['proxy-url', withCluster({ 'proxy-url': `http://me:p%40ss@127.0.0.1:${httpProxy}` })],
  ['a SOCKS proxy', withCluster({ 'proxy-url': `socks5://127.0.0.1:${socksProxy}` })],
  [
    'HTTPS_PROXY',
    withCluster({ server: 'https://api.test' }),
    { env: { https_proxy: `me:p%40ss@127.0.0.1:${httpProxy}` } },
  ],
  ['HTTPS_PROXY and loopback', withCluster({}), { env: { HTTPS_PROXY: `http://127.0.0.1:${httpProxy}` } }],
  ["a plugin's token", withUser({ exec: exec({ token: 'plugged' }, { provideClusterInfo: true }) })],
  [
    "a plugin's certificate",
    withUser({ exec: exec({ clientCertificateData: userKeys.cert, clientKeyData: userKeys.key }) }),
  ],
  ['a plugin and a token', withUser({ token: 'inline', exec: exec({ token: 'plugged' }) })],
])('reaches what kubectl reaches: %s', async (_, files, extra) => {
  const { kubectl, nsprobe } = await compare(files, extra);
  expect([kubectl.code, kubectl.same.seen.length], kubectl.stderr).toEqual([0, 2]);
  expect([nsprobe.code, nsprobe.same], nsprobe.stderr).toEqual([0, kubectl.same]);
  expect(nsprobe.stderr.includes('sign in here')).toBe(kubectl.stderr.includes('sign in here'));
  expect(nsprobe.stderr).toMatch(/^Using context "(dev|prod)", on the server http/);
});

it("takes the client library's own tokenFile provider, which kubectl lacks", async () => {
  writeFileSync(join(folder, 'token'), 'provided');
  const provider = { name: 'tokenFile', config: { tokenFile: join(folder, 'token') } };
  const { nsprobe } = await compare(withUser({ 'auth-provider': provider }));
  expect(nsprobe.same.seen[0]).toContain('Bearer provided');
});

it.each<[string, File[]]>([
  ['has no context "gone"', [config('dev', {}, undefined, { 'current-context': 'gone' })]],
  [
    'is given twice',
    [
      {
        ...config('dev'),
        users: [
          { name: 'dev', user: {} },
          { name: 'dev', user: {} },
        ],
      },
    ],
  ],
  ['not valid YAML', [config('dev'), 'users: [{token: s3cret']],
  ['token must be a string', withUser({ token: ['s3cret'] })],
  ['cannot read the tokenFile', withUser({ tokenFile: 'gone' })],
  ['need as', withUser({ token: 's3cret', 'as-groups': ['admins'] })],
  ['auth-provider "other"', withUser({ 'auth-provider': { name: 'other' } })],
  ['proxy-url must be', withCluster({ 'proxy-url': 'ftp://127.0.0.1:9' })],
  ['answered 407', withCluster({ 'proxy-url': `http://127.0.0.1:${httpProxy}` })],
  [
    'cannot be run (ENOENT). Install it',
    withUser({ exec: exec({}, { command: './gone', installHint: 'Install it' }) }),
  ],
  ['needs a terminal', withUser({ exec: exec({}, { interactiveMode: 'Always' }) })],
])('is refused, as by kubectl: %s', async (message, files) => {
  const { kubectl, nsprobe } = await compare(files);
  expect([kubectl.code, kubectl.same.seen, nsprobe.same.seen]).toEqual([1, [], []]);
  expect([2, 3]).toContain(nsprobe.code);
  expect(nsprobe.stderr).toContain(message);
  expect(nsprobe.stderr).not.toContain('s3cret');
});

it.each([
  ['api.shop.test', 'shop.test', false],
  ['shop.test', 'other, shop.test', false],
  ['shop.test', '.shop.test', true],
  ['myshop.test', 'shop.test', true],
  ['api.shop.test:6443', '*.shop.test:443', true],
  ['10.1.2.3', '10.0.0.0/8', false],
  ['11.1.2.3', '10.0.0.0/8,11.1.2', true],
  ['[fd00::1]', '[fd00::1]:443', false],
  ['shop.test', '*', false],
])('%s with NO_PROXY=%s goes by the proxy: %s', (host, NO_PROXY, isProxied) => {
  expect(proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'proxy:1', NO_PROXY }) !== undefined).toBe(
    isProxied,
  );
});
