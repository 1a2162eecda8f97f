import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';
import { expect, it } from 'vitest';
import type { Handler } from '../../../src/probes/types.js';
import { makeKeys } from '../../support/probes/keys.js';
import { httpGet, probe, probePort, withServer } from '../../support/probes/loopback.js';

const [keys, otherKeys] = [await makeKeys('ec'), await makeKeys('ec')];
const client = { certFile: 'cert', keyFile: 'key' };

it('sends secret headers to their own port, and not after a redirect to another', async () => {
  const seen: unknown[] = [];
  const serve = (locationOf: (path: string) => string | undefined) =>
    http.createServer(({ url, headers }, response) => {
      seen.push([url, headers['x-key'], headers.authorization, headers['x-plain']]);
      const location = locationOf(url!);
      response.writeHead(location ? 302 : 200, location ? { location } : {}).end();
    });
  const handler = httpGet({
    headers: [
      { name: 'X-Key', value: '', valueFile: 'key' },
      { name: 'X-Plain', value: 'plain' },
    ],
    basicAuth: { username: 'me', passwordFile: 'password' },
  });
  const secrets = { key: 'a key\r\n', password: 'pä:ss\n\n' };
  const verdict = await withServer(
    serve(() => undefined),
    (other) =>
      probe(
        handler,
        serve((path) => (path === '/' ? '/same' : `http://127.0.0.1:${other}/other`)),
        { secrets },
      ),
  );
  const basic = `Basic ${Buffer.from('me:pä:ss\n').toString('base64')}`;
  expect([verdict.ok, seen]).toEqual([
    true,
    [
      ['/', 'a key', basic, 'plain'],
      ['/same', 'a key', basic, 'plain'],
      ['/other', undefined, undefined, 'plain'],
    ],
  ]);
});

it('sends SNI, a certificate and bytes over TLS, and closes cleanly', async () => {
  const server = tls.createServer({ ...keys, requestCert: true, ca: otherKeys.cert });
  const served = once(server, 'secureConnection').then(async ([socket]) => {
    const secure = socket as tls.TLSSocket;
    const [sent] = (await once(secure, 'data')) as [Buffer];
    secure.write(Buffer.of(0, 0xff));
    const { servername, authorized } = secure as tls.TLSSocket & { servername: string };
    await once(secure, 'end');
    return [servername, authorized, sent.toString('hex')];
  });
  const settings = { client, serverName: 'db.example' };
  const handler: Handler = { kind: 'tcpSocket', send: Buffer.of(0xfe, 0), contains: Buffer.of(0xff), tls: settings };
  await withServer(server, async (port) => {
    expect((await probePort(handler, port, { secrets: otherKeys })).ok).toBe(true);
    expect(await served).toEqual(['db.example', true, 'fe00']);
  });
});

it('fails a TLS probe of a port that speaks none', async () => {
  const server = net.createServer((socket) => socket.end('hello, and more than a record header'));
  expect((await probe({ kind: 'tcpSocket', tls: {} }, server)).ok).toBe(false);
});

it.each([
  [{ ...keys, cert: 'a secret' }, 'cert holds no certificate'],
  [{ ...keys, key: 'a secret' }, 'key holds no private key'],
  [{ ...keys, key: otherKeys.key }, 'is not the key of the first certificate'],
])('refuses malformed files: case %#', async (secrets, cause) => {
  await expect(probePort({ kind: 'tcpSocket', tls: { client } }, 9, { secrets })).rejects.toThrow(cause);
});
