import { secretFilesOf } from '../../probes/secrets.js';
import type { Probe } from '../../spec/types.js';
import { UNPRINTABLE } from '../../util/printable.js';

const SHOWN_BYTES = 1024;
/** A server may repeat a secret in any spelling, so no search for it could be trusted. */
const WITHHELD = '(not shown, since the probe sends a secret)';

/** Keeps the start of a reply. */
export class ReplyStart {
  readonly #isWithheld: boolean;
  #bytes = Buffer.alloc(0);

  constructor({ handler }: Probe) {
    this.#isWithheld = secretFilesOf(handler).length > 0;
  }

  readonly add = (piece: Buffer): void => {
    this.#bytes = Buffer.concat([this.#bytes, piece.subarray(0, SHOWN_BYTES - this.#bytes.length)]);
  };

  /** Lines are kept. Whatever else could steer a terminal is written as an escape. */
  get text(): string {
    if (this.#isWithheld) return WITHHELD;
    const escape = (character: string): string => {
      const code = (character.codePointAt(0) ?? 0).toString(16).padStart(2, '0');
      return code.length === 2 ? `\\x${code}` : `\\u{${code}}`;
    };
    const lines = this.#bytes.toString().split(/\r?\n/);
    return lines.map((line) => line.replace(UNPRINTABLE, escape)).join('\n');
  }
}
