import net from 'node:net';
import { describe, expect, test } from 'vitest';
import { headerProblem } from '../../../src/probes/http/header-problem.js';
import type { HttpHandler } from '../../../src/probes/types.js';
import { makeKeys } from '../../support/probes/keys.js';
import { httpGet, impatient, probe, probePort, withServer } from '../../support/probes/loopback.js';
import { h2Server, OK, play, respond, type Script, tlsServer } from '../../support/probes/servers.js';

const keys = await makeKeys();
const serving = (script: Script, seen?: (request: string) => void) => net.createServer(play(script, seen));
const reply = (status: number, fields = '', body = '') => `HTTP/1.1 ${status} SECRET\r\n${fields}\r\n${body}`;

describe('expect.status', () => {
  const status: HttpHandler['status'] = [
    [101, 101],
    [302, 302],
    [401, 403],
  ];

  test.each([
    [101, true],
    [200, false],
    [400, false],
    [401, true],
    [403, true],
    [404, false],
  ])('%i passes: %s', async (code, ok) => {
    const detail = `HTTP status ${code}${ok ? '' : ' is not in expect.status'}`;
    expect(await probe(httpGet({ status }), serving({ send: reply(code) }))).toMatchObject({ ok, detail });
  });

  test.each([
    [302, 'HTTP status 302'],
    [307, 'HTTP status 401'],
  ])('follows only a redirect that is not listed: %i', async (code, detail) => {
    const server = serving({ send: reply(401), routes: { '/': reply(code, 'Location: /a\r\n') } });
    expect(await probe(httpGet({ status }), server)).toMatchObject({ ok: true, detail });
  });

  test('fails an unlisted redirect to another host', async () => {
    const server = serving({ send: reply(307, 'Location: //other.invalid/\r\n') });
    expect(await probe(httpGet({ status }), server)).toMatchObject({ ok: false });
  });
});

describe('expect.contains', () => {
  const handler = httpGet({ contains: 'prêt' });
  const WANTED = 'pr\xc3\xaat';

  test.each([
    ['in the body', reply(200, '', `a ${WANTED} b`), true],
    ['ending at byte 10,240', reply(200, '', `{a*10235}${WANTED}`), true],
    ['ending at byte 10,241', reply(200, '', `{a*10236}${WANTED}`), false],
    ['only in the head', reply(200, `A: ${WANTED}\r\n`), false],
    ['only after the body', reply(200, 'Content-Length: 1\r\n', `a${WANTED}`), false],
    ['under a bad status', reply(500, '', WANTED), false],
    ['in a body that is cut short', reply(200, 'Content-Length: 9\r\n', WANTED), false],
  ])('%s', async (_, send, ok) => {
    expect(await probe(handler, serving({ send }))).toMatchObject({ ok });
  });

  test("is not met by a redirect's body", async () => {
    const server = serving({ send: OK, routes: { '/': reply(302, 'Location: /a\r\n', WANTED) } });
    expect(await probe(handler, server)).toMatchObject({ ok: false });
  });

  test.each(['prêt', 'not'])('reads an h2c body: %s', async (body) => {
    const verdict = await probe({ ...handler, protocol: 'HTTP2' }, h2Server(respond(200, body)));
    expect(verdict.ok).toBe(body === 'prêt');
  });
});

describe('the detail', () => {
  test.each([
    ['', 'the connection closed before a complete reply', 'hung-up'],
    ['SECRET\n', 'the reply is not HTTP/1'],
    [reply(200, 'SECRET\r\n'), 'the reply has a malformed header'],
    [reply(200, 'Content-Length: SECRET\r\n'), "the reply's Content-Length is invalid"],
    [reply(200, 'Transfer-Encoding: SECRET\r\n'), "the reply's Transfer-Encoding is not supported"],
    [reply(200, 'Transfer-Encoding: chunked\r\n', 'SECRET\r\n'), "the reply's chunked encoding is malformed"],
    [reply(200, 'Content-Length: 9\r\n', 'SECRET'), "the reply's body was cut short", 'hung-up'],
    [reply(408), 'HTTP status 408', 'hung-up'],
    [reply(503, 'Content-Length: 9\r\n', 'SECRET'), 'HTTP status 503'],
    [reply(302, 'Location: /SECRET%\r\n'), 'redirected to a malformed Location'],
    [reply(302, 'Location: {a*30000}/\r\n'), 'redirected to a path over 97 KiB, after a redirect'],
    [reply(302, 'Location: /SECRET\r\n'), 'more than 9 redirects'],
  ])('of %j', async (send, detail, kind = 'bad-answer') => {
    expect(await probe(httpGet(), serving({ send }))).toMatchObject({ ok: false, kind, detail });
  });

  test.each([
    [200, 'timeout', "timed out waiting for the end of the reply's body"],
    [503, 'bad-answer', 'HTTP status 503'],
  ])('of a %i whose body stalls', async (code, kind, detail) => {
    const server = serving({ send: reply(code), then: 'hold' });
    expect(await probe(httpGet(), server, impatient())).toMatchObject({ ok: false, kind, detail });
  });

  test('of HTTPS to a plain server', async () => {
    const server = net.createServer((socket) => socket.resume().end(OK));
    expect(await probe(httpGet({ scheme: 'HTTPS' }), server)).toMatchObject({
      detail: 'the server does not speak TLS',
    });
  });

  test('of h2c to an HTTP/1 server', async () => {
    const verdict = await probe(httpGet({ protocol: 'HTTP2' }), serving({ send: OK }));
    expect(verdict).toMatchObject({ ok: false, detail: 'the server gave no valid HTTP/2 reply' });
  });
});

describe('TLS', () => {
  const https = httpGet({ scheme: 'HTTPS' });

  test('follows a redirect to another port and scheme, and reports the first port', async () => {
    await withServer(h2Server(respond(418), keys), async (securePort) => {
      const server = serving({ send: reply(301, `Location: https://127.0.0.1:${securePort}/\r\n`) });
      const verdict = await probe(httpGet(), server);
      expect(verdict.detail).toBe('HTTP status 418, after a redirect');
      expect(verdict.endpoint.port).not.toBe(securePort);
    });
  });

  test("names the URL's host in SNI, never the Host header", async () => {
    const names: string[] = [];
    const SNICallback = (name: string, done: (error: null) => void) => {
      names.push(name);
      done(null);
    };
    const server = tlsServer({ ...keys, SNICallback }, { send: OK });
    await probe({ ...https, headers: [{ name: 'Host', value: 'app' }] }, server, { target: { hostname: 'localhost' } });
    expect(names).toEqual(['localhost']);
  });

  test('keeps a WebSocket handshake on HTTP/1.1', async () => {
    const headers = [
      { name: 'Connection', value: 'Upgrade' },
      { name: 'Upgrade', value: 'websocket' },
    ];
    const server = tlsServer({ ...keys, ALPNProtocols: ['h2', 'http/1.1'] }, { send: reply(101), then: 'hold' });
    expect(await probe({ ...https, headers, status: [[101, 101]] }, server)).toMatchObject({ ok: true });
  });

  test('accepts a 1024-bit key', async () => {
    const server = tlsServer({ ...(await makeKeys(1024)), ciphers: 'DEFAULT@SECLEVEL=0' }, { send: OK });
    expect(await probe(https, server)).toMatchObject({ ok: true });
  });
});

describe('request headers', () => {
  test.each([
    ['', 'a'],
    ['a b', 'a'],
    [':path', 'a'],
    ['a\n', 'a'],
    ['a', 'SECRET\r\nb: c'],
    ['a', 'SECRET\0'],
  ])('%j: %j cannot be sent', async (name, value) => {
    expect(headerProblem({ name, value })).toMatch(/^a header's (?!.*SECRET)/);
    await expect(probePort(httpGet({ headers: [{ name, value }] }), 80)).rejects.toThrow("a header's");
  });

  const AWKWARD = ['TE', 'Authorization', 'HTTP2-Settings', 'Upgrade', 'Connection', 'Expect', 'Host', '__proto__'];
  test.each(AWKWARD)('%s can be repeated over HTTP/2', async (name) => {
    const headers = ['a', 'b'].map((value) => ({ name, value }));
    expect(await probe(httpGet({ protocol: 'HTTP2', headers }), h2Server(respond(200)))).toMatchObject({ ok: true });
  });
});
