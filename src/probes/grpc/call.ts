import type { IncomingHttpHeaders } from 'node:http2';
import type { Duplex } from 'node:stream';
import { Failure } from '../failure.js';
import { h2Exchange } from '../http2/exchange.js';
import { USER_AGENT } from '../user-agent.js';

/** A flag for compression, and the message's length. */
const PREFIX_LENGTH = 5;
const STATUS_NAMES = `OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
  RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
  UNAUTHENTICATED`.split(/\s+/);

export interface UnaryCall {
  /** Such as `/grpc.health.v1.Health/Check`. */
  readonly method: string;
  readonly message: Uint8Array;
  readonly authority?: string;
  readonly tls?: boolean;
  /** Only told to the server. To give up on a call, destroy its socket. */
  readonly timeoutMs?: number;
  readonly maxReplyBytes?: number;
}

/** The server ended the call with a status other than OK. */
export class GrpcStatusError extends Failure {
  constructor(
    /** Such as `NOT_FOUND`. */
    readonly status: string,
    /** The server's own words, percent-encoded. Never to be shown if the server is a pod. */
    readonly serverText: string,
  ) {
    super(`gRPC status ${status}`);
  }
}

/** Makes one call over a socket that the caller then destroys. Resolves with the reply, or rejects with a Failure. */
export async function unaryCall(socket: Duplex, call: UnaryCall): Promise<Uint8Array> {
  const { maxReplyBytes = 4 * 1024 * 1024 } = call;
  const chunks: Buffer[] = [];
  let length = 0;
  let head: IncomingHttpHeaders = {};
  const trailers = await h2Exchange(socket, headersOf(call), frame(call.message), {
    onHead: (headers) => isGrpc((head = headers)),
    onData: (chunk) => {
      chunks.push(chunk);
      length += chunk.length;
      return length <= maxReplyBytes;
    },
  });
  if (!isGrpc(head)) throw new Failure(`the reply is not gRPC (HTTP status ${Number(head[':status'])})`);
  if (length > maxReplyBytes) throw new Failure('the gRPC reply is too long');

  // A call that ends with no message may put its status in the head.
  const { 'grpc-status': code, 'grpc-message': text = '' } = trailers ?? (length === 0 ? head : {});
  if (typeof code !== 'string' || !/^\d+$/.test(code)) throw new Failure('the gRPC reply has no status');
  if (Number(code) !== 0) throw new GrpcStatusError(STATUS_NAMES[Number(code)] ?? 'UNKNOWN', text.toString());

  const body = Buffer.concat(chunks);
  if (length < PREFIX_LENGTH || body[0] !== 0 || body.readUInt32BE(1) !== length - PREFIX_LENGTH) {
    throw new Failure('the gRPC reply is not one uncompressed message');
  }
  return body.subarray(PREFIX_LENGTH);
}

function isGrpc(head: IncomingHttpHeaders): boolean {
  return /^application\/grpc(?:$|[+;])/.test(head['content-type'] ?? '');
}

function headersOf({ method, authority = 'localhost', tls, timeoutMs }: UnaryCall): Record<string, string> {
  return {
    ':method': 'POST',
    ':scheme': tls ? 'https' : 'http',
    ':path': method,
    ':authority': authority,
    'content-type': 'application/grpc',
    'user-agent': USER_AGENT,
    te: 'trailers',
    // The protocol allows eight digits.
    ...(timeoutMs !== undefined && { 'grpc-timeout': `${Math.min(Math.max(Math.ceil(timeoutMs), 1), 99_999_999)}m` }),
  };
}

function frame(message: Uint8Array): Buffer {
  const framed = Buffer.alloc(PREFIX_LENGTH + message.length);
  framed.writeUInt32BE(message.length, 1);
  framed.set(message, PREFIX_LENGTH);
  return framed;
}
