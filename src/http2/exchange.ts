// One request on one stream, with the reply read as Go reads it. node:http2 will not do: it refuses replies that Go
// accepts, and some of those make it abort the process.
import { ByteQueue } from '../net/byte-queue.js';
import type { Connection, Reader } from '../net/connection.js';
import { bodyCutShort, Failure, type FailureKind } from '../net/failure.js';
import { HEAD_LIMIT, headTooLong } from '../net/head-limit.js';
import { contentOf, encodeFrame, FLAG, type Frame, FrameSplitter, ProtocolError, readUInt31, TYPE } from './frames.js';
import { BlockDecoder, type Headers } from './header-block.js';
import { SETTING, STREAM } from './request-frames.js';

const FIRST_WINDOW_BYTES = 65_535;
const MAX_WINDOW_BYTES = 2 ** 31 - 1;
/** Later pings and settings go unanswered, or a server that never reads could pile the answers up in our memory. */
const MAX_ANSWERS = 64;

export interface Http2Request {
  /** From `requestFrames`. */
  readonly frames: Buffer;
  /** The names of the reply's fields to keep. */
  readonly wanted: readonly string[];
}

/** Hears the reply, after any interim ones. `onHead` and `onData` return whether to read on, and each may throw. */
export interface StreamListener {
  onHead(status: number, head: Headers): boolean;
  onData(chunk: Buffer): boolean;
  /** The server has ended the stream in good order. */
  onEnd(trailers: Headers | undefined): void;
}

const invalidReply = (kind: FailureKind): Failure => new Failure('the server gave no valid HTTP/2 reply', kind);

/** Sends the request, and feeds `listener` until it has enough. Rejects with a Failure if the server is at fault. */
export function exchange(connection: Connection, request: Http2Request, listener: StreamListener): Promise<void> {
  connection.write(request.frames);
  return connection.read(new ReplyReader(connection, request, listener));
}

/** Every `#on` method returns whether to read on. */
class ReplyReader implements Reader {
  readonly #connection: Connection;
  readonly #listener: StreamListener;
  readonly #frames = new FrameSplitter();
  readonly #decoder: BlockDecoder;
  /** The header block that is being continued, with the flags of its first frame. */
  #block: { stream: number; flags: number; bytes: ByteQueue } | undefined;
  #hasSettings = false;
  #hasSettingsAck = false;
  #hasHead = false;
  #answers = 0;
  readonly #unsentAnswers: Buffer[] = [];
  /** How much we may send. Nothing more is sent, but a server that lets one overflow is broken. */
  readonly #windows = { connection: FIRST_WINDOW_BYTES, stream: FIRST_WINDOW_BYTES };

  constructor(connection: Connection, { wanted }: Http2Request, listener: StreamListener) {
    this.#connection = connection;
    this.#listener = listener;
    this.#decoder = new BlockDecoder(wanted);
  }

  onData(chunk: Buffer): boolean {
    try {
      const readsOn = this.#frames.push(chunk, (frame) => this.#onFrame(frame));
      // A server whose reply is complete waits for no answer.
      if (readsOn) for (const answer of this.#unsentAnswers.splice(0)) this.#connection.write(answer);
      return readsOn;
    } catch (error) {
      throw error instanceof ProtocolError ? this.#failure('bad-answer') : error;
    }
  }

  onEnd(): void {
    throw this.#failure('hung-up');
  }

  #failure(kind: FailureKind): Failure {
    return this.#hasHead ? bodyCutShort(kind) : invalidReply(kind);
  }

  #onFrame(frame: Frame): boolean {
    const { type, flags, stream, payload } = frame;
    if (!this.#hasSettings && type !== TYPE.settings) throw new ProtocolError();
    const isInOrder = type === TYPE.continuation ? stream === this.#block?.stream : !this.#block;
    if (!isInOrder) throw new ProtocolError();

    switch (type) {
      case TYPE.headers:
      case TYPE.continuation:
        return this.#onBlockPiece(frame);
      case TYPE.data:
        return this.#onBodyPiece(frame);
      case TYPE.settings:
        this.#applySettings(frame);
        break;
      case TYPE.windowUpdate:
        this.#growWindow(stream, readUInt31(payload, 0));
        break;
      case TYPE.ping:
        if (!(flags & FLAG.ack)) this.#acknowledge(TYPE.ping, payload);
        break;
      case TYPE.reset:
        if (stream === STREAM) throw this.#failure('hung-up');
        break;
      case TYPE.goAway:
        // Servers that allow one request a connection send this ahead of a good reply.
        if (readUInt31(payload, 0) < STREAM) throw this.#failure('hung-up');
    }
    return true;
  }

  #onBlockPiece(frame: Frame): boolean {
    const block = (this.#block ??= { stream: frame.stream, flags: frame.flags, bytes: new ByteQueue() });
    block.bytes.append(frame.type === TYPE.headers ? contentOf(frame) : frame.payload);
    if (block.bytes.length > HEAD_LIMIT) throw headTooLong();
    if (!(frame.flags & FLAG.endHeaders)) return true;

    this.#block = undefined;
    // Another stream's block is decoded too, since it can change the table.
    const headers = this.#decoder.decode(block.bytes.take());
    if (block.stream !== STREAM) return true;
    if (!headers) throw new ProtocolError();
    return this.#onHeaders(headers, (block.flags & FLAG.endStream) !== 0);
  }

  #onHeaders(headers: Headers, endsStream: boolean): boolean {
    if (this.#hasHead) {
      if (!endsStream || headers.first(':status') !== undefined) throw new ProtocolError();
      return this.#onStreamEnd(headers);
    }
    const { status } = headers;
    if (status === undefined) throw new ProtocolError();
    if (status >= 100 && status < 200) {
      if (endsStream) throw new ProtocolError();
      return true;
    }
    this.#hasHead = true;
    this.#decoder.renewAllowance();
    if (!this.#listener.onHead(status, headers)) return false;
    return endsStream ? this.#onStreamEnd(undefined) : true;
  }

  #onBodyPiece(frame: Frame): boolean {
    const content = contentOf(frame);
    // Go ignores data on any stream below the next that it would open.
    if (frame.stream === STREAM + 1) return true;
    if (frame.stream !== STREAM || !this.#hasHead) throw new ProtocolError();
    if (content.length > 0 && !this.#listener.onData(content)) return false;
    return frame.flags & FLAG.endStream ? this.#onStreamEnd(undefined) : true;
  }

  #onStreamEnd(trailers: Headers | undefined): boolean {
    this.#listener.onEnd(trailers);
    return false;
  }

  #applySettings({ flags, payload }: Frame): void {
    this.#hasSettings = true;
    if (flags & FLAG.ack) {
      if (this.#hasSettingsAck) throw new ProtocolError();
      this.#hasSettingsAck = true;
      return;
    }
    for (let at = 0; at < payload.length; at += 6) {
      const isWindow = payload.readUInt16BE(at) === SETTING.initialWindowSize;
      if (isWindow && payload.readUInt32BE(at + 2) > MAX_WINDOW_BYTES) throw new ProtocolError();
    }
    this.#acknowledge(TYPE.settings, new Uint8Array());
  }

  #growWindow(stream: number, bytes: number): void {
    if (stream !== 0 && stream !== STREAM) return;
    const window = stream === 0 ? 'connection' : 'stream';
    this.#windows[window] += bytes;
    if (bytes === 0 || this.#windows[window] > MAX_WINDOW_BYTES) throw new ProtocolError();
  }

  #acknowledge(type: number, payload: Uint8Array): void {
    if (++this.#answers <= MAX_ANSWERS) this.#unsentAnswers.push(encodeFrame(type, FLAG.ack, 0, payload));
  }
}
