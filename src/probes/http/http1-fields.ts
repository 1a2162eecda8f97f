import { ByteQueue } from '../../net/byte-queue.js';
import { Failure } from '../../net/failure.js';

const SPACE = Buffer.from(' ');
const COLON = 0x3a;
const byteTable = (pattern: RegExp): boolean[] =>
  Array.from({ length: 256 }, (_, byte) => pattern.test(String.fromCharCode(byte)));
/** Go allows spaces in a name, though not at its start. */
const IN_NAME = byteTable(/[\w!#$%&'*+.^`|~ -]/);
const IN_VALUE = byteTable(/[\t\x20-\x7e\x80-\xff]/);
const BAD_TRAILER_NAME = /(?:^|,)[\t ]*(?:transfer-encoding|trailer|content-length)[\t ]*(?:,|$)/i;

/** The headers that decide a verdict. No other is ever turned into text. */
const KEPT = ['location', 'content-length', 'transfer-encoding', 'trailer'] as const;

const malformed = (): Failure => new Failure('the reply has a malformed header');

/** Checks one block of HTTP/1 header lines as Go does. It holds no more than the values of the few that matter. */
export class Http1Fields {
  /** The first one. */
  location: string | undefined;
  #hasField = false;
  /** The kept field that a folded line would continue. */
  #open: (typeof KEPT)[number] | undefined;
  readonly #value = new ByteQueue();
  #length: string | undefined;
  #lengthsDiffer = false;
  #coding: 'none' | 'chunked' | 'unsupported' = 'none';
  #declaresBadTrailer = false;

  /** Takes the line from `start` to `end`, without its line end. Returns false for the empty line that ends the block. */
  add(bytes: Buffer, start: number, end: number): boolean {
    for (let at = start; at < end; at++) if (!IN_VALUE[bytes[at] ?? 0]) throw malformed();
    if (start < end && isBlank(bytes[start])) {
      if (!this.#hasField) throw malformed();
      if (this.#open) this.#appendTrimmed(bytes, start, end);
      return true;
    }
    this.#closeField();
    if (start === end) return false;

    let colon = start;
    while (colon < end && IN_NAME[bytes[colon] ?? 0]) colon++;
    if (colon === start || colon === end || bytes[colon] !== COLON) throw malformed();
    this.#hasField = true;
    const lookalike = KEPT.find((name) => name.length === colon - start);
    if (lookalike && bytes.toString('latin1', start, colon).toLowerCase() === lookalike) {
      this.#open = lookalike;
      this.#appendTrimmed(bytes, colon + 1, end);
    }
    return true;
  }

  isChunked(): boolean {
    if (this.#coding === 'none') return false;
    if (this.#coding === 'unsupported') throw new Failure("the reply's Transfer-Encoding is not supported");
    if (this.#declaresBadTrailer) throw malformed();
    return true;
  }

  contentLength(): number | undefined {
    if (this.#length === undefined) return undefined;
    const digits = /^0*(\d{1,19})$/.exec(this.#length)?.[1];
    if (!digits || BigInt(digits) >= 2n ** 63n || this.#lengthsDiffer) {
      throw new Failure("the reply's Content-Length is invalid");
    }
    return Number(digits);
  }

  #appendTrimmed(bytes: Buffer, start: number, end: number): void {
    while (start < end && isBlank(bytes[start])) start++;
    while (end > start && isBlank(bytes[end - 1])) end--;
    if (this.#value.length > 0) this.#value.append(SPACE);
    this.#value.append(bytes, start, end);
  }

  #closeField(): void {
    if (!this.#open) return;
    const value = this.#value.take().toString('latin1');
    switch (this.#open) {
      case 'location':
        this.location ??= value;
        break;
      case 'content-length': {
        // An empty folded line leaves a space behind.
        const length = value.replace(/(?<! ) +$/, '');
        this.#length ??= length;
        this.#lengthsDiffer ||= length !== this.#length;
        break;
      }
      case 'transfer-encoding':
        this.#coding = this.#coding === 'none' && value.toLowerCase() === 'chunked' ? 'chunked' : 'unsupported';
        break;
      case 'trailer':
        this.#declaresBadTrailer ||= BAD_TRAILER_NAME.test(value);
    }
    this.#open = undefined;
  }
}

function isBlank(byte: number | undefined): boolean {
  return byte === 0x20 || byte === 0x09;
}
