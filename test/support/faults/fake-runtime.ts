import { once } from 'node:events';
import { createServer, type Http2Server } from 'node:http2';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

/** A reply's message, a gRPC status and its text, or none ever. */
type Reply = Uint8Array | { status: number; text: string } | 'none';

const nested = (field: number, writer: BinaryWriter, into = new BinaryWriter()) =>
  into.tag(field, WireType.LengthDelimited).bytes(writer.finish());
const entry = (key: string, value: string) =>
  new BinaryWriter().tag(1, WireType.LengthDelimited).string(key).tag(2, WireType.LengthDelimited).string(value);

/** The reply to `ContainerStatus` for a running container of that pod. */
export function runningIn(
  podUid: string,
  preStop?: object,
  { namespace = 'shop', graceSeconds = 30 } = {},
): Uint8Array {
  const status = nested(12, entry('io.kubernetes.pod.uid', podUid)).tag(3, WireType.Varint).int32(1);
  nested(12, entry('io.kubernetes.pod.namespace', namespace), status);
  nested(13, entry('io.kubernetes.pod.terminationGracePeriod', String(graceSeconds)), status);
  // As Go writes it.
  const json = preStop && JSON.stringify(preStop).replaceAll('&', '\\u0026');
  if (json) nested(13, entry('io.kubernetes.container.preStopHandler', json), status);
  return nested(1, status).finish();
}

/** A CRI server that gives each method its reply, or else an empty one. */
export async function fakeRuntime(socket: string, replies: Record<string, Reply>): Promise<Http2Server> {
  const server = createServer((request, response) => {
    const reply = replies[request.url.split('/').at(-1)!] ?? new Uint8Array();
    if (reply === 'none') return;
    response.setHeader('content-type', 'application/grpc');
    if ('status' in reply) {
      response.writeHead(200, { 'grpc-status': reply.status, 'grpc-message': encodeURIComponent(reply.text) }).end();
    } else {
      response.addTrailers({ 'grpc-status': '0' });
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(reply.length, 1);
      response.end(Buffer.concat([prefix, reply]));
    }
  });
  await once(server.listen(socket), 'listening');
  return server;
}
