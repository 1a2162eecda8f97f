import { gunzipSync } from 'node:zlib';
import { exchange, type StreamListener } from '../http2/exchange.js';
import type { Field, Headers } from '../http2/header-block.js';
import { requestFrames } from '../http2/request-frames.js';
import { ByteQueue } from '../net/byte-queue.js';
import type { Connection } from '../net/connection.js';
import { Failure } from '../net/failure.js';
import { USER_AGENT } from '../net/user-agent.js';
import { codeOf } from '../util/errors.js';

/** A flag for compression, and the message's length. */
const PREFIX_LENGTH = 5;
const WANTED = ['content-type', 'grpc-encoding', 'grpc-status', 'grpc-message'];
const STATUS_NAMES = `OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS PERMISSION_DENIED
  RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE DATA_LOSS
  UNAUTHENTICATED`.split(/\s+/);

export interface UnaryCall {
  /** Such as `/grpc.health.v1.Health/Check`. */
  readonly method: string;
  readonly message: Uint8Array;
  readonly authority?: string;
  readonly tls?: boolean;
  /** Both as it is sent and once it is unpacked. */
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

const tooLong = (): Failure => new Failure('the gRPC reply is too long');

/**
 * Makes one call, and resolves with the reply's message or rejects with a Failure. No grpc-timeout is sent: the server
 * would enforce it on its own clock, which runs on while the agent is held up.
 */
export function unaryCall(connection: Connection, call: UnaryCall): Promise<Uint8Array> {
  return prepareCall(call)(connection);
}

/** For a call that is made again and again. */
export function prepareCall(call: UnaryCall): (connection: Connection) => Promise<Uint8Array> {
  const frames = requestFrames(fieldsOf(call), withPrefix(call.message));
  // Not from the shared pool, where a long-lived slice would pin a whole slab.
  const request = { frames: Buffer.alloc(frames.length, frames), wanted: WANTED };
  return async (connection) => {
    const reply = new UnaryReply(call.maxReplyBytes ?? 4 * 1024 * 1024);
    await exchange(connection, request, reply);
    return reply.message;
  };
}

class UnaryReply implements StreamListener {
  message: Uint8Array = new Uint8Array();
  readonly #maxBytes: number;
  readonly #body = new ByteQueue();
  #head: Headers | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  onHead(status: number, head: Headers): boolean {
    this.#head = head;
    if (status === 200 && /^application\/grpc(?:$|[+;])/.test(head.first('content-type') ?? '')) return true;
    throw new Failure(`the reply is not gRPC (HTTP status ${status})`);
  }

  onData(chunk: Buffer): boolean {
    if (this.#body.length + chunk.length > this.#maxBytes) throw tooLong();
    this.#body.append(chunk);
    return true;
  }

  onEnd(trailers: Headers | undefined): void {
    // A call that ends with no message may put its status in the head.
    const last = trailers ?? (this.#body.length === 0 ? this.#head : undefined);
    const code = last?.only('grpc-status') ?? '';
    if (!/^\d+$/.test(code)) throw new Failure('the gRPC reply has no status');
    if (Number(code) !== 0) {
      throw new GrpcStatusError(STATUS_NAMES[Number(code)] ?? 'UNKNOWN', last?.first('grpc-message') ?? '');
    }
    this.message = this.#unpack(this.#body.take());
  }

  #unpack(body: Buffer): Uint8Array {
    if (body.length < PREFIX_LENGTH || body.readUInt32BE(1) !== body.length - PREFIX_LENGTH) {
      throw new Failure('the gRPC reply is not one message');
    }
    const message = body.subarray(PREFIX_LENGTH);
    if (body[0] === 0) return message;
    if (body[0] !== 1 || this.#head?.first('grpc-encoding') !== 'gzip') {
      throw new Failure('the gRPC reply is compressed, and not with gzip');
    }
    try {
      return gunzipSync(message, { maxOutputLength: this.#maxBytes });
    } catch (error) {
      throw codeOf(error) === 'ERR_BUFFER_TOO_LARGE' ? tooLong() : new Failure("the gRPC reply's gzip data is damaged");
    }
  }
}

function fieldsOf({ method, authority = 'localhost', tls }: UnaryCall): Field[] {
  return [
    [':method', 'POST'],
    [':scheme', tls ? 'https' : 'http'],
    [':path', method],
    [':authority', authority],
    ['content-type', 'application/grpc'],
    ['user-agent', USER_AGENT],
    ['te', 'trailers'],
  ];
}

function withPrefix(message: Uint8Array): Buffer {
  const prefixed = Buffer.alloc(PREFIX_LENGTH + message.length);
  prefixed.writeUInt32BE(message.length, 1);
  prefixed.set(message, PREFIX_LENGTH);
  return prefixed;
}
