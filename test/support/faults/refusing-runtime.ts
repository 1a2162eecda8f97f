import { once } from 'node:events';
import { createServer, type Http2Server } from 'node:http2';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { grpcMessage } from '../probes/servers.js';

const nested = (field: number, writer: BinaryWriter) =>
  new BinaryWriter().tag(field, WireType.LengthDelimited).bytes(writer.finish());

/** A CRI server that finds every container running in one pod, and answers each stop with `text`. */
export async function refusingRuntime(socket: string, podUid: string, text: string): Promise<Http2Server> {
  const label = new BinaryWriter().tag(1, WireType.LengthDelimited).string('io.kubernetes.pod.uid');
  label.tag(2, WireType.LengthDelimited).string(podUid);
  const running = nested(1, nested(12, label).tag(3, WireType.Varint).int32(1)).finish();

  const server = createServer((request, response) => {
    response.setHeader('content-type', 'application/grpc');
    if (request.url.endsWith('/StopContainer')) {
      response.writeHead(200, { 'grpc-status': '2', 'grpc-message': encodeURIComponent(text) }).end();
    } else {
      response.addTrailers({ 'grpc-status': '0' });
      response.end(grpcMessage(...(request.url.endsWith('/ContainerStatus') ? running : [])));
    }
  });
  await once(server.listen(socket), 'listening');
  return server;
}
