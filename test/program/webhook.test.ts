// The real command, over TLS on loopback.
import { spawn } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect, type TLSSocket } from 'node:tls';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { MAX_BODY_BYTES, MAX_UNESCAPED_BYTES, MAX_VALUES } from '../../src/webhook/bodies.js';
import { makeKeys } from '../support/probes/keys.js';
import { NSPROBE, run } from '../support/run.js';
import { waitFor } from '../support/wait-for.js';
import { podWith, reviewOf, WEB } from '../support/webhook/requests.js';

const MIB = 2 ** 20;
const folder = mkdtempSync(join(tmpdir(), 'nsprobe-webhook-'));
const [certFile, keyFile] = [join(folder, 'tls.crt'), join(folder, 'tls.key')];
const command = [NSPROBE, 'webhook', '--address=127.0.0.1:0', '--tls-cert-file', certFile, '--tls-key-file', keyFile];
const dispatcher = new Agent({ connect: { rejectUnauthorized: false } });
let [log, port] = ['', 0];

async function send(path: string, body?: string) {
  const reply = await request(`https://127.0.0.1:${port}${path}`, { method: body ? 'POST' : 'GET', body, dispatcher });
  return { status: reply.statusCode, body: await reply.body.text() };
}

async function opened() {
  const socket = connect({ port, host: '127.0.0.1', rejectUnauthorized: false }).on('error', () => undefined);
  await once(socket, 'secureConnect');
  return socket;
}

const head = (length: number) => `POST /mutate HTTP/1.1\r\nHost: a\r\nContent-Length: ${length}\r\n\r\n`;

beforeAll(async () => {
  const { cert, key } = await makeKeys();
  writeFileSync(certFile, cert);
  writeFileSync(keyFile, key);
  const child = spawn(process.execPath, command, { stdio: ['ignore', 'pipe', 'inherit'] });
  child.stdout.on('data', (chunk) => (log += String(chunk)));
  port = Number(await waitFor('it to listen', () => /"port":(\d+)/.exec(log)?.[1]));
  return async () => {
    child.kill('SIGTERM');
    expect(await once(child, 'exit')).toEqual([0, null]);
  };
});
afterAll(() => rmSync(folder, { recursive: true }));

it('answers a review, and counts it', async () => {
  const { body } = await send('/mutate?timeout=5s', reviewOf(podWith('enabled')));
  expect(JSON.parse(body)).toMatchObject({ response: { uid: 'a-uid', allowed: true, patchType: 'JSONPatch' } });
  expect((await send('/metrics')).body).toContain('nsprobe_webhook_requests_total{result="patched"} 1\n');
});

it.each([
  ['/healthz', undefined, 200],
  ['/mutate', undefined, 405],
  ['/constructor', '{}', 404],
  ['/mutate', '{"request": 1}', 400],
  ['/mutate', '['.repeat(100_000), 400],
])('answers case %# at %s', async (path, body, status) => {
  expect((await send(path, body)).status).toBe(status);
});

it('refuses a request that is too large before it is sent', async () => {
  const socket = await opened();
  socket.write(head(MAX_BODY_BYTES + 1));
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413/);
});

it('moves the probes of the largest pod that the API server takes, with every byte escaped', async () => {
  const pod = podWith('enabled', [{ ...WEB, env: [{ name: 'A', value: '<'.repeat(3 * MIB) }] }]);
  const { body } = await send('/mutate', reviewOf(pod).replaceAll('<', '\\u003c'));
  expect(JSON.parse(body)).toMatchObject({ response: { allowed: true, patchType: 'JSONPatch' } });
});

it.each([
  ['values', { args: Array<string>(MAX_VALUES).fill('') }],
  ['text', { args: ['"['.repeat(MAX_UNESCAPED_BYTES / 2)] }],
])('allows, and does not parse, a pod with too much in %s', async (_, fields) => {
  const { body } = await send('/mutate', reviewOf(podWith('enabled', [{ ...WEB, ...fields }])));
  const warnings = ['nsprobe: the pod is too large to be read, and was left as it is'];
  expect(JSON.parse(body)).toHaveProperty('response', { uid: 'a-uid', allowed: true, warnings });
});

it('answers 300 requests at once from one address, and keeps their connections', async () => {
  const sockets = await Promise.all(Array.from({ length: 300 }, () => opened()));
  const review = reviewOf(podWith('enabled'));
  const ask = async (socket: TLSSocket) => {
    socket.write(head(review.length) + review);
    return String(await once(socket, 'data')).split('\r\n', 1)[0];
  };
  const replies = [...(await Promise.all(sockets.map(ask))), ...(await Promise.all(sockets.map(ask)))];
  expect(new Set(replies)).toEqual(new Set(['HTTP/1.1 200 OK']));
  for (const socket of sockets) socket.destroy();
});

it('answers an ordinary pod while large requests hang, takes in one of those, and times them all out', async () => {
  const sockets = await Promise.all(Array.from({ length: 8 }, () => opened()));
  const replies = sockets.map((socket) => text(socket).catch(() => ''));
  const almostAll = Buffer.from(head(MAX_BODY_BYTES) + ' '.repeat(MAX_BODY_BYTES - 1));
  let takenIn = 0;
  await Promise.race(
    sockets.map((socket) => new Promise((resolve) => socket.write(almostAll, () => resolve(takenIn++)))),
  );
  expect((await send('/mutate', reviewOf(podWith('enabled')))).status).toBe(200);
  expect(takenIn).toBe(1);
  for (const reply of await Promise.all(replies)) expect(reply).toMatch(/^HTTP\/1.1 (408|503)/);
});

it('hangs up on a client that goes on sending after TLS has failed', async () => {
  const raw = connectTcp(port, '127.0.0.1').on('error', () => undefined);
  const records = new Duplex({ read: () => undefined, write: (bytes: Buffer, _, done) => raw.write(bytes, done) });
  raw.on('data', (bytes) => records.push(bytes));
  const socket = connect({ socket: records, rejectUnauthorized: false }).on('error', () => undefined);
  await once(socket, 'secureConnect');
  socket.write('GET /healthz HTTP/1.1\r\n\r\n');
  await once(socket, 'data');
  raw.write(Buffer.alloc(MIB));
  await waitFor('it to hang up', () => raw.destroyed);
  expect((await send('/healthz')).status).toBe(200);
});

it('takes up a renewed certificate, and keeps the old one while the files do not match', async () => {
  const served = async () => {
    const socket = await opened();
    const { fingerprint } = socket.getPeerCertificate();
    socket.destroy();
    return fingerprint;
  };
  const [old, { cert, key }] = [await served(), await makeKeys()];
  writeFileSync(certFile, cert);
  await waitFor('the mismatch to be logged', () => log.includes('"cause":"certificate"'));
  expect(await served()).toBe(old);
  expect(await run([process.execPath, ...command], { allowFailure: true })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('a certificate and its key') as string,
  });

  writeFileSync(keyFile, key);
  await waitFor('the new certificate', async () => (await served()) === new X509Certificate(cert).fingerprint);
});

it('does not start with a certificate that the API server would refuse, and says why', async () => {
  const [own, other] = await Promise.all([makeKeys('ec', 'DNS:hook.svc'), makeKeys('ec')]);
  const startWith = (pair: object, ...flags: string[]) => {
    for (const [name, pem] of Object.entries(pair)) writeFileSync(join(folder, name), pem as string);
    const files = ['--tls-cert-file', join(folder, 'cert'), '--tls-key-file', join(folder, 'key')];
    // The port is taken, so one that gets as far as listening ends too.
    return run([process.execPath, NSPROBE, 'webhook', `--address=127.0.0.1:${port}`, ...files, ...flags], {
      allowFailure: true,
    });
  };
  const failure = (words: string) => ({ code: 2, stderr: expect.stringContaining(words) as string });
  const name = '--tls-server-name=hook.svc';
  expect(await startWith(own, name, `--ca-bundle=${btoa(other.cert + own.cert)}`)).toMatchObject(
    failure('cannot listen'),
  );
  expect(await startWith(own, name, `--ca-bundle=${btoa(other.cert)}`)).toMatchObject(failure('CA bundle'));
  expect(await startWith(other, '--tls-server-name=wrong.invalid')).toMatchObject(failure('subjectAltName'));
});
