// Accepts just what Go's HTTP client does, which is far more than a strict parser would.
// Time and memory are linear in the input, wherever it is split, and every part but the body has a limit.
import { ByteQueue } from '../../net/byte-queue.js';
import type { Reader } from '../../net/connection.js';
import { bodyCutShort, closedEarly, Failure } from '../../net/failure.js';
import { HEAD_LIMIT, headTooLong } from '../../net/head-limit.js';
import { Http1Fields } from './http1-fields.js';
import type { ReplyListener } from './reply.js';

/** Go's read buffer, which a chunk's size line and the trailer must each fit. */
const LINE_LIMIT = 4096;
const CHUNK_OVERHEAD_LIMIT = 16 * 1024;
const CR = 0x0d;
const LF = 0x0a;

const STATUS_LINE = /^HTTP\/(\d\.\d) +([1-9]\d\d)(?: |$)/;
const CHUNK_SIZE_LINE = /^([0-9a-f]{1,16})(?:;[^\r]*|[\t ]*)$/i;

type Part = 'status' | 'field' | 'sized body' | 'open body' | 'chunk size' | 'chunk' | 'chunk end' | 'trailer' | 'done';

const badChunk = (): Failure => new Failure("the reply's chunked encoding is malformed");

/** Reads one HTTP/1 reply, and gives its head and body to a listener. */
export class Http1Parser implements Reader {
  readonly #listener: ReplyListener;
  readonly #partialLine = new ByteQueue();
  #expecting: Part = 'status';
  /** Bytes that lines may still take. Interim replies share the head's allowance. */
  #allowance = HEAD_LIMIT;
  /** Bytes left of the body or of its chunk. */
  #remaining = 0;
  #version = '';
  #status = 0;
  #fields = new Http1Fields();
  #chunkOverhead = 0;
  /** Go takes a trailer to end only at two CRLFs in a row, though it reads no field past an empty line. */
  #trailer = { followsCrlf: true, hasMoreFields: true };

  constructor(listener: ReplyListener) {
    this.#listener = listener;
  }

  onData(chunk: Buffer): boolean {
    let at = 0;
    while (at < chunk.length && this.#expecting !== 'done') {
      at = this.#remaining > 0 ? this.#readBody(chunk, at) : this.#readLine(chunk, at);
    }
    return this.#expecting !== 'done';
  }

  onEnd(): void {
    if (this.#expecting !== 'open body') throw this.#isInHead ? closedEarly() : bodyCutShort();
  }

  get #isInHead(): boolean {
    return this.#expecting === 'status' || this.#expecting === 'field';
  }

  /** Returns where it stopped, as `#readLine` does. */
  #readBody(chunk: Buffer, start: number): number {
    const end = Math.min(chunk.length, start + this.#remaining);
    this.#remaining -= end - start;
    if (!this.#listener.onData(chunk.subarray(start, end))) this.#expecting = 'done';
    else if (this.#remaining === 0 && this.#expecting === 'chunk') this.#expectLine('chunk end', 2);
    else if (this.#remaining === 0) this.#expecting = 'done';
    return end;
  }

  #readLine(chunk: Buffer, start: number): number {
    // Buffer's own search costs more to call than a short line takes to scan.
    let end = start;
    while (end < chunk.length && chunk[end++] !== LF);
    this.#allowance -= end - start;
    if (this.#allowance < 0) throw this.#isInHead ? headTooLong() : badChunk();

    const isWhole = chunk[end - 1] === LF;
    if (isWhole && this.#partialLine.length === 0) {
      this.#onLine(chunk, start, end);
      return end;
    }
    this.#partialLine.append(chunk, start, end);
    if (isWhole) {
      const line = this.#partialLine.take();
      this.#onLine(line, 0, line.length);
    }
    return end;
  }

  #onLine(bytes: Buffer, start: number, afterLf: number): void {
    const endsInCrlf = afterLf - start >= 2 && bytes[afterLf - 2] === CR;
    const end = afterLf - (endsInCrlf ? 2 : 1);
    switch (this.#expecting) {
      case 'status':
        this.#onStatusLine(bytes.toString('latin1', start, end));
        break;
      case 'field':
        if (!this.#fields.add(bytes, start, end)) this.#onHeadEnd();
        break;
      case 'chunk size':
        if (!endsInCrlf) throw badChunk();
        this.#onChunkSize(bytes.toString('latin1', start, end));
        break;
      case 'chunk end':
        if (!endsInCrlf) throw badChunk();
        this.#expectLine('chunk size', LINE_LIMIT);
        break;
      default: {
        const trailer = this.#trailer;
        trailer.hasMoreFields &&= this.#fields.add(bytes, start, end);
        if (start === end && endsInCrlf && trailer.followsCrlf) this.#expecting = 'done';
        trailer.followsCrlf = endsInCrlf;
      }
    }
  }

  #onStatusLine(line: string): void {
    const [, version, status] = STATUS_LINE.exec(line) ?? [];
    if (!version) throw new Failure('the reply is not HTTP/1');
    this.#version = version;
    this.#status = Number(status);
    this.#expecting = 'field';
  }

  #onHeadEnd(): void {
    const status = this.#status;
    const fields = this.#fields;
    this.#fields = new Http1Fields();
    // Go reads HTTP/0.0 as 1.1, and ignores Transfer-Encoding before 1.1.
    const isChunked = (this.#version >= '1.1' || this.#version === '0.0') && fields.isChunked();
    const declared = fields.contentLength();
    if (status < 200 && status !== 101) {
      this.#expecting = 'status';
      return;
    }

    const hasNoBody = status === 101 || status === 204 || status === 304;
    const length = hasNoBody ? 0 : isChunked ? undefined : declared;
    if (!this.#listener.onHead({ status, location: fields.location, length }) || length === 0) {
      this.#expecting = 'done';
    } else if (isChunked) {
      this.#expectLine('chunk size', LINE_LIMIT);
    } else {
      this.#expecting = length === undefined ? 'open body' : 'sized body';
      this.#remaining = length ?? Infinity;
    }
  }

  #onChunkSize(line: string): void {
    const hex = CHUNK_SIZE_LINE.exec(line)?.[1];
    if (!hex) throw badChunk();
    const size = parseInt(hex, 16);
    // As in Go, each chunk earns 16 bytes of framing and twice its own size.
    this.#chunkOverhead = Math.max(0, this.#chunkOverhead + line.length + 2 - 16 - 2 * size);
    if (this.#chunkOverhead > CHUNK_OVERHEAD_LIMIT) throw badChunk();
    this.#remaining = size;
    if (size > 0) this.#expecting = 'chunk';
    else this.#expectLine('trailer', LINE_LIMIT);
  }

  #expectLine(part: Part, allowance: number): void {
    this.#expecting = part;
    this.#allowance = allowance;
  }
}
