const NEWLINE = 0x0a;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;
/** An item is inside the list's object, and inside its array. */
const ITEM_DEPTH = 2;
const ITEM_PLACEHOLDER = Buffer.from('0');

export interface ValueReceiver {
  /** A longer value is passed over, and never held. */
  readonly maxBytes: number;
  /** `length` is that of its text. */
  onValue(value: unknown, length: number): void;
  onTooLarge(): void;
}

/** Reads one JSON value from each line of a stream, as a watch sends them. Throws a SyntaxError at a bad one. */
export class JsonLineReader {
  readonly #receiver: ValueReceiver;
  readonly #line: PartialText;

  constructor(receiver: ValueReceiver) {
    this.#receiver = receiver;
    this.#line = new PartialText(receiver.maxBytes);
  }

  write(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      this.#line.append(chunk.subarray(start, end));
      start = end + 1;
      deliver(this.#line.take(), this.#receiver);
    }
    this.#line.append(chunk.subarray(start));
  }
}

/**
 * Reads a Kubernetes list, `{"metadata": {...}, "items": [{...}, {...}]}`, and holds one item at a time. It only finds
 * where each object in a top-level array begins and ends. JSON.parse does the rest, and throws at whatever is wrong.
 */
export class JsonListReader {
  readonly #receiver: ValueReceiver;
  readonly #item: PartialText;
  /** The list, with a placeholder for each item. */
  readonly #envelope: PartialText;
  #depth = 0;
  #inArray = false;
  #inItem = false;
  #inString = false;
  #escaped = false;

  constructor(receiver: ValueReceiver) {
    this.#receiver = receiver;
    this.#item = new PartialText(receiver.maxBytes);
    this.#envelope = new PartialText(receiver.maxBytes);
  }

  write(chunk: Buffer): void {
    let start = 0;
    for (let at = 0; at < chunk.length; at++) {
      const byte = chunk[at];
      if (this.#inString) {
        if (this.#escaped) this.#escaped = false;
        else if (byte === BACKSLASH) this.#escaped = true;
        else if (byte === QUOTE) this.#inString = false;
      } else if (byte === QUOTE) {
        this.#inString = true;
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (this.#depth === ITEM_DEPTH - 1) this.#inArray = byte === OPEN_BRACKET;
        if (this.#depth === ITEM_DEPTH && this.#inArray) {
          this.#beginItem(chunk.subarray(start, at));
          start = at;
        }
        this.#depth++;
      } else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
        this.#depth--;
        if (this.#depth === ITEM_DEPTH && this.#inItem) {
          this.#endItem(chunk.subarray(start, at + 1));
          start = at + 1;
        }
      }
    }
    (this.#inItem ? this.#item : this.#envelope).append(chunk.subarray(start));
  }

  /** Returns the list's other fields. Throws a SyntaxError if the list was cut short. */
  end(): unknown {
    const text = this.#envelope.take();
    if (text === undefined) throw new SyntaxError('the answer is not a list');
    return JSON.parse(text);
  }

  #beginItem(bytesBefore: Buffer): void {
    // A copy, since a slice would keep the whole chunk in memory until the list ends.
    this.#envelope.append(Buffer.concat([bytesBefore, ITEM_PLACEHOLDER]));
    this.#inItem = true;
  }

  #endItem(lastBytes: Buffer): void {
    this.#item.append(lastBytes);
    this.#inItem = false;
    deliver(this.#item.take(), this.#receiver);
  }
}

function deliver(text: string | undefined, receiver: ValueReceiver): void {
  if (text === undefined) receiver.onTooLarge();
  else if (text !== '') receiver.onValue(JSON.parse(text), text.length);
}

/** Text that arrives in pieces. They are joined once, so the cost is linear however small they are. */
class PartialText {
  readonly #maxBytes: number;
  #pieces: Buffer[] = [];
  #bytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  append(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes > this.#maxBytes) this.#pieces = [];
    else if (piece.length > 0) this.#pieces.push(piece);
  }

  /** Returns the text so far, or undefined if it was too long, and starts again. */
  take(): string | undefined {
    const text = this.#bytes > this.#maxBytes ? undefined : Buffer.concat(this.#pieces).toString();
    this.#pieces = [];
    this.#bytes = 0;
    return text;
  }
}
