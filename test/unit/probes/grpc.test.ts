import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { unaryCall } from '../../../src/grpc/call.js';
import { StreamConnection } from '../../../src/net/connection.js';
import { makeKeys } from '../../support/probes/keys.js';
import { probe } from '../../support/probes/loopback.js';
import {
  grpcError,
  grpcGzipReply,
  grpcHealth,
  grpcMessage,
  grpcReply,
  type H2Answer,
  h2Server,
  respond,
  SERVING,
} from '../../support/probes/servers.js';

const keys = await makeKeys();

describe.each([false, true])('the health check, with TLS %s', (tls) => {
  const handler = { kind: 'grpc', service: 'shop', tls: tls ? {} : undefined } as const;

  test.each([
    ['gRPC health is SERVING', grpcHealth('shop')],
    ['gRPC health is NOT_SERVING', grpcReply(grpcMessage(8, 2))],
    ['gRPC health is UNKNOWN', grpcReply(grpcMessage(8, 77))],
    ['gRPC status NOT_FOUND: the health server does not know this service; check grpc.service', grpcHealth('other')],
    ['gRPC status UNIMPLEMENTED: the server does not implement grpc.health.v1.Health', grpcError(12)],
    ['gRPC status UNAUTHENTICATED', grpcError(16)],
    ['gRPC status UNKNOWN', grpcError(12_345)],
    ['the gRPC reply has no status', grpcReply(grpcMessage(8, 1), { 'grpc-status': 'SECRET' })],
    ['the gRPC reply is not a HealthCheckResponse', grpcReply(grpcMessage(...Array<number>(200).fill(11)))],
    ['the gRPC reply is too long', grpcReply(Buffer.alloc(20_000))],
    ['gRPC health is SERVING', grpcGzipReply(SERVING.subarray(5))],
    ['the gRPC reply is too long', grpcGzipReply(Buffer.alloc(5_000_000))],
    ['the reply is not gRPC (HTTP status 404)', respond(404, 'SECRET')],
  ])('%s', async (detail, answer) => {
    const verdict = await probe(handler, h2Server(answer, tls ? keys : undefined));
    expect(verdict).toMatchObject({ ok: detail === 'gRPC health is SERVING', detail });
  });

  test('fails against a server in the other mode', async () => {
    const verdict = await probe(handler, h2Server(grpcHealth('shop'), tls ? undefined : keys));
    expect(verdict).toMatchObject({ ok: false, kind: expect.stringMatching(/^(bad-answer|hung-up)$/) as string });
  });
});

describe('a call over a unix socket', () => {
  const call = { method: '/a.B/C', message: Uint8Array.of(1, 2, 3) };

  async function connectTo(answer: H2Answer) {
    const folder = mkdtempSync(join(tmpdir(), 'nsprobe-grpc-'));
    const server = h2Server(answer).listen(join(folder, 'socket'));
    await once(server, 'listening');
    const socket = net.connect(join(folder, 'socket'));
    onTestFinished(() => {
      socket.destroy();
      server.close();
      rmSync(folder, { recursive: true, force: true });
    });
    return { socket, connection: new StreamConnection(socket) };
  }

  test('sends the message and returns the reply', async () => {
    let sent: object | undefined;
    const { connection } = await connectTo((stream, headers) => {
      sent = headers;
      stream.once('data', (request: Buffer) => grpcReply(request)(stream, headers));
    });
    expect([...(await unaryCall(connection, call))]).toEqual([1, 2, 3]);
    expect(sent).toMatchObject({ ':path': '/a.B/C', te: 'trailers' });
  });

  test("keeps the server's words out of the error's message", async () => {
    const expected = { message: 'gRPC status NOT_FOUND', status: 'NOT_FOUND', serverText: 'SECRET' };
    await expect(unaryCall((await connectTo(grpcError(5))).connection, call)).rejects.toMatchObject(expected);
  });

  test('rejects when its socket is destroyed', async () => {
    const { socket, connection } = await connectTo((): void => void socket.destroy());
    await expect(unaryCall(connection, call)).rejects.toThrow('no valid HTTP/2 reply');
  });
});
