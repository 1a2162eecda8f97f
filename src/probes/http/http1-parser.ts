// Stands in front of undici's strict parser, so that the two together accept just what Go's HTTP client does.
// Time and memory are linear in the input, wherever it is split, and every part but the body has a limit.
import { Failure } from '../failure.js';

export const HEAD_LIMIT = 256 * 1024;
/** Go's read buffer, which a chunk's size line and the trailer must each fit. */
const LINE_LIMIT = 4096;
const CHUNK_OVERHEAD_LIMIT = 16 * 1024;

const STATUS_LINE = /^HTTP\/(\d\.\d) +([1-9]\d\d)(?: |\r?\n)/;
const FIELD_NAME = /^[\w!#$%&'*+.^`|~-][\w!#$%&'*+.^`|~ -]*(?=:)/;
const CONTROL = /[^\t\x20-\x7e\x80-\xff]/;
const CHUNK_LINE = /^([0-9a-f]{1,16})(?:;[^\r]*|[\t ]*)\r\n$/i;
const BAD_TRAILER_NAME = /(?:^|,)[\t ]*(?:transfer-encoding|trailer|content-length)[\t ]*(?:,|$)/i;
const BAD_HEADER = 'the reply has a malformed header';
const BAD_CHUNK = "the reply's chunked encoding is malformed";

/** Rewrites one HTTP/1 reply into strict form, with only the headers that a probe reads. */
export class Tolerance {
  private expecting: 'status' | 'field' | 'size' | 'chunk end' | 'trailer' = 'status';
  /** Bytes to pass on untouched before the next line. */
  private verbatim = 0;
  /** Bytes that lines may still take. Interim replies share the head's allowance. */
  private allowance = HEAD_LIMIT;
  private partial: Buffer | undefined;
  private partialLength = 0;
  private version = '';
  private status = 0;
  private fields = new Fields();
  private overhead = 0;
  private trailer = '';

  constructor(private readonly emit: (strict: Buffer) => void) {}

  /**
   * Throws a Failure at the first thing that Go refuses, after emitting all that came before it.
   * Stops after `maxSteps` lines or runs of body, and then returns the rest of the chunk.
   */
  push(chunk: Buffer, maxSteps = Infinity): Buffer | undefined {
    for (let steps = 0, start = 0, end; start < chunk.length; steps++, start = end) {
      if (steps === maxSteps) return chunk.subarray(start);
      if (this.verbatim > 0) {
        end = Math.min(chunk.length, start + this.verbatim);
        this.verbatim -= end - start;
        this.emit(chunk.subarray(start, end));
        continue;
      }
      const lineEnd = chunk.indexOf(0x0a, start) + 1;
      end = lineEnd || chunk.length;
      this.allowance -= end - start;
      if (this.allowance < 0) throw this.overLimit();
      if (lineEnd) this.onLine(this.takePartial() + chunk.toString('latin1', start, end));
      else this.keepPartial(chunk.subarray(start));
    }
    return undefined;
  }

  private overLimit(): Failure {
    const inHead = this.expecting === 'status' || this.expecting === 'field';
    return new Failure(inHead ? "the reply's head is over 256 KiB" : BAD_CHUNK);
  }

  private keepPartial(bytes: Buffer): void {
    const length = this.partialLength + bytes.length;
    if (!this.partial || length > this.partial.length) {
      const grown = Buffer.allocUnsafe(2 * length);
      this.partial?.copy(grown);
      this.partial = grown;
    }
    bytes.copy(this.partial, this.partialLength);
    this.partialLength = length;
  }

  private takePartial(): string {
    const text = this.partial?.toString('latin1', 0, this.partialLength) ?? '';
    this.partialLength = 0;
    return text;
  }

  private onLine(line: string): void {
    switch (this.expecting) {
      case 'status': {
        const [, version, status] = STATUS_LINE.exec(line) ?? [];
        if (!version) throw new Failure('the reply is not HTTP/1');
        this.version = version;
        this.status = Number(status);
        this.expecting = 'field';
        return;
      }
      case 'field':
        if (!this.fields.add(line)) this.onHeadEnd();
        return;
      case 'size':
        this.onChunkSize(line);
        return;
      case 'chunk end':
        if (line !== '\r\n') throw new Failure(BAD_CHUNK);
        this.send(line);
        this.expect('size', LINE_LIMIT);
        return;
      case 'trailer':
        this.onTrailerLine(line);
    }
  }

  private onHeadEnd(): void {
    const { status, fields } = this;
    // Go reads HTTP/0.0 as 1.1, and ignores Transfer-Encoding before 1.1.
    const chunked = (this.version >= '1.1' || this.version === '0.0') && fields.isChunked();
    const length = fields.contentLength();
    if (status < 200 && status !== 101) {
      this.fields = new Fields();
      this.expecting = 'status';
      return;
    }
    let head = `HTTP/1.1 ${status} -\r\nconnection: close\r\n`;
    const [location] = fields.values('location');
    if (location) head += `location: ${location}\r\n`;

    this.verbatim = Infinity;
    if (status === 101 || status === 204 || status === 304) head += 'content-length: 0\r\n';
    else if (chunked) {
      head += 'transfer-encoding: chunked\r\n';
      this.verbatim = 0;
      this.expect('size', LINE_LIMIT);
    } else if (length !== undefined) head += `content-length: ${length}\r\n`;
    this.send(`${head}\r\n`);
  }

  private onChunkSize(line: string): void {
    const hex = CHUNK_LINE.exec(line)?.[1];
    if (!hex) throw new Failure(BAD_CHUNK);
    const size = parseInt(hex, 16);
    // As in Go, each chunk earns 16 bytes of framing and twice its own size.
    this.overhead = Math.max(0, this.overhead + line.length - 16 - 2 * size);
    if (this.overhead > CHUNK_OVERHEAD_LIMIT) throw new Failure(BAD_CHUNK);
    this.verbatim = size;
    if (size > 0) this.expect('chunk end', 2);
    else this.expect('trailer', LINE_LIMIT);
    this.send(`${hex}\r\n`);
  }

  private onTrailerLine(line: string): void {
    const isLast = line === '\r\n' && (this.trailer === '' || this.trailer.endsWith('\r\n'));
    this.trailer += line;
    if (!isLast) return;
    const fields = new Fields();
    for (const field of this.trailer.split(/(?<=\n)/)) if (!fields.add(field)) break;
    this.verbatim = Infinity;
    this.send(line);
  }

  private expect(part: typeof this.expecting, allowance: number): void {
    this.expecting = part;
    this.allowance = allowance;
  }

  private send(text: string): void {
    this.emit(Buffer.from(text, 'latin1'));
  }
}

/** Checks a block of header lines, and keeps the few that decide a verdict. */
class Fields {
  private static readonly KEPT = new Set(['content-length', 'transfer-encoding', 'trailer', 'location']);
  private readonly kept: { readonly name: string; value: string }[] = [];
  private lastName: string | undefined;

  /** False at the empty line that ends the block. */
  add(rawLine: string): boolean {
    const line = rawLine.slice(0, rawLine.endsWith('\r\n') ? -2 : -1);
    if (line === '') return false;
    if (CONTROL.test(line)) throw new Failure(BAD_HEADER);
    if (this.lastName !== undefined && isBlank(line[0])) {
      const folded = this.kept.at(-1);
      if (folded?.name === this.lastName) folded.value += (folded.value && ' ') + trim(line);
      return true;
    }
    const name = FIELD_NAME.exec(line)?.[0].toLowerCase();
    if (!name) throw new Failure(BAD_HEADER);
    if (Fields.KEPT.has(name)) this.kept.push({ name, value: trim(line.slice(name.length + 1)) });
    this.lastName = name;
    return true;
  }

  values(name: string): string[] {
    return this.kept.filter((field) => field.name === name).map((field) => field.value);
  }

  isChunked(): boolean {
    const codings = this.values('transfer-encoding');
    if (codings.length === 0) return false;
    if (codings.join().toLowerCase() !== 'chunked') throw new Failure("the reply's Transfer-Encoding is not supported");
    if (this.values('trailer').some((names) => BAD_TRAILER_NAME.test(names))) throw new Failure(BAD_HEADER);
    return true;
  }

  contentLength(): bigint | undefined {
    const [first, ...others] = this.values('content-length').map(trim);
    if (first === undefined) return undefined;
    const digits = /^0*(\d{1,19})$/.exec(first)?.[1];
    if (!digits || BigInt(digits) >= 2n ** 63n || others.some((other) => other !== first)) {
      throw new Failure("the reply's Content-Length is invalid");
    }
    return BigInt(digits);
  }
}

function isBlank(character: string | undefined): boolean {
  return character === ' ' || character === '\t';
}

/** `String.trim` would also take byte 0xA0, and the usual regular expression is quadratic. */
function trim(text: string): string {
  let start = 0;
  let end = text.length;
  while (isBlank(text[start])) start++;
  while (end > start && isBlank(text[end - 1])) end--;
  return text.slice(start, end);
}
