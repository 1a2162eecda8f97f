// The real command, over TLS on loopback.
import { spawn } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { Agent, request } from 'undici';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { makeKeys } from '../support/probes/keys.js';
import { NSPROBE, run } from '../support/run.js';
import { waitFor } from '../support/wait-for.js';
import { podWith, reviewOf } from '../support/webhook/requests.js';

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
  socket.write(head(4 * MIB + 1));
  expect(await text(socket)).toMatch(/^HTTP\/1.1 413/);
});

it('answers an ordinary pod while large requests hang, refuses some of those, and times the rest out', async () => {
  const sockets = await Promise.all(Array.from({ length: 8 }, opened));
  const replies = sockets.map((socket) => text(socket).catch(() => ''));
  for (const socket of sockets) socket.write(head(4 * MIB) + ' '.repeat(4 * MIB - 1));
  await Promise.race(replies);
  expect((await send('/mutate', reviewOf(podWith('enabled')))).status).toBe(200);
  const timedOut = (await Promise.all(replies)).filter((reply) => reply.startsWith('HTTP/1.1 408'));
  expect(timedOut.length).toBeGreaterThan(0);
  expect(timedOut.length).toBeLessThanOrEqual(4);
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
