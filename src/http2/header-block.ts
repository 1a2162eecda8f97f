// HPACK, from RFC 7541. The library decodes its numbers and strings and keeps its table. Its own loop over a block is
// not used: that is a stream, which would hold every field of the block at once, however far the block expands.
import hpack from 'hpack.js';
import { HEAD_LIMIT, headTooLong } from '../net/head-limit.js';
import { ProtocolError } from './frames.js';

/** A lower-case name and its value, each with one byte a character. */
export type Field = readonly [name: string, value: string];

const TABLE_BYTES = 4096;
/** What each field adds to the size of a header list, beyond its name and value. */
const FIELD_OVERHEAD = 32;
const NAME = /^[a-z0-9_!#$%&'*+.^`|~-]+$/;
const CONTROL = /[^\t\x20-\x7e\x80-\xff]/;

/** Writes every field out in full, which needs no table. */
export function encodeBlock(fields: readonly Field[]): Buffer {
  const text = fields.map(([name, value]) => `\0${withLength(name)}${withLength(value)}`).join('');
  return Buffer.from(text, 'latin1');
}

function withLength(text: string): string {
  const bytes = [Math.min(text.length, 0x7f)];
  if (text.length >= 0x7f) {
    let rest = text.length - 0x7f;
    for (; rest >= 0x80; rest >>= 7) bytes.push((rest & 0x7f) | 0x80);
    bytes.push(rest);
  }
  return String.fromCharCode(...bytes) + text;
}

/** The fields of one block that were asked for, and `:status`. */
export class Headers {
  readonly #first = new Map<string, string>();
  readonly #repeated = new Set<string>();

  /** Undefined if it is missing or no number. */
  get status(): number | undefined {
    const text = this.first(':status') ?? '';
    return /^\+?0*\d{1,3}$/.test(text) ? Number(text) : undefined;
  }

  first(name: string): string | undefined {
    return this.#first.get(name);
  }

  /** Undefined too if it was given twice. */
  only(name: string): string | undefined {
    return this.#repeated.has(name) ? undefined : this.#first.get(name);
  }

  add(name: string, value: string): void {
    if (this.#first.has(name)) this.#repeated.add(name);
    else this.#first.set(name, value);
  }
}

/** Decodes one connection's header blocks. Together they may expand to HEAD_LIMIT, until `renewAllowance`. */
export class BlockDecoder {
  readonly #table = hpack.table.create({ maxSize: TABLE_BYTES });
  readonly #wanted: readonly string[];
  #allowance = HEAD_LIMIT;

  constructor(wanted: readonly string[]) {
    this.#wanted = wanted;
  }

  renewAllowance(): void {
    this.#allowance = HEAD_LIMIT;
  }

  /** Undefined if a field breaks the rules that Go enforces. Unlike an error, that spoils only the block's own stream. */
  decode(block: Buffer): Headers | undefined {
    const input = hpack.decoder.create();
    input.push(block);
    const headers = new Headers();
    let isValid = true;
    let count = 0;
    while (!input.isEmpty()) {
      const field = this.#readField(input, count === 0);
      if (!field) continue;
      const [name, value] = field;
      this.#allowance -= name.length + value.length + FIELD_OVERHEAD;
      if (this.#allowance < 0) throw headTooLong();
      isValid &&= !CONTROL.test(value) && (name === ':status' ? count === 0 : NAME.test(name));
      if (name === ':status' || this.#wanted.includes(name)) headers.add(name, value);
      count++;
    }
    return isValid ? headers : undefined;
  }

  /** Undefined for a change of the table's size. */
  #readField(input: hpack.Decoder, isFirst: boolean): Field | undefined {
    const table = this.#table;
    try {
      if (input.decodeBit()) {
        const { name, value } = table.lookup(input.decodeInt());
        return [name, value];
      }
      const addsToTable = input.decodeBit();
      if (!addsToTable && input.decodeBit()) {
        if (!isFirst && table.size > 0) throw new ProtocolError();
        table.updateSize(input.decodeInt());
        return undefined;
      }
      // This bit matters only to a proxy.
      if (!addsToTable) input.decodeBit();
      const index = input.decodeInt();
      const name = index === 0 ? readText(input) : table.lookup(index).name;
      const value = readText(input);
      if (addsToTable) table.add(name, value, name.length, value.length);
      return [name, value];
    } catch {
      throw new ProtocolError();
    }
  }
}

function readText(input: hpack.Decoder): string {
  if (input.buffer.peekUInt8() !== 0) return Buffer.from(input.decodeStr()).toString('latin1');
  // For an empty text the library calls `new Buffer`, at which Node.js prints a warning.
  input.buffer.skip(1);
  return '';
}
