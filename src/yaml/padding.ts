// YAML wants the later lines of a quoted or bracketed value indented, and kubectl does not. So they are indented for
// the parser, which changes no value, and its offsets are taken back to the text as it was written.
import { syntaxIn } from './lexemes.js';

const QUOTED = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*(?:''[^']*)*'`;
const PLAIN = String.raw`[^\s"'](?:[^,[\]{}:#\n]+|:(?![\s,[\]{}])|(?<!\s)#)*`;
const FLOW_TOKEN = new RegExp(String.raw`\s+|#.*|${QUOTED}|[,:[\]{}]|${PLAIN}`, 'y');
const END_OF_LINE = /[ \t\r]*(#.*)?(\n|$)/y;
const MAX_PADDING = 1000;
const MAX_GROWTH = 8;

export interface Padded {
  readonly text: string;
  readonly originalOffset: (offset: number) => number;
}

export function unpadded(text: string): Padded {
  return { text, originalOffset: (offset) => offset };
}

export function pad(text: string): Padded {
  const pieces: string[] = [];
  /** For each padding: where it begins in the new text, its width, and all that was added before it. */
  const paddings: { at: number; width: number; before: number }[] = [];
  let [copied, added] = [0, 0];
  for (const [start, end] of multiLineValues(text)) {
    const lead = text.slice(text.lastIndexOf('\n', start) + 1, start);
    const width = Math.min(/^[ ?-]*/.exec(lead)?.[0].length ?? 0, MAX_PADDING) + 1;
    for (let at = text.indexOf('\n', start) + 1; at > 0 && at < end; at = text.indexOf('\n', at) + 1) {
      pieces.push(text.slice(copied, at), ' '.repeat(width));
      paddings.push({ at: at + added, width, before: added });
      [copied, added] = [at, added + width];
      if (added > MAX_GROWTH * text.length) return unpadded(text);
    }
  }
  const originalOffset = (offset: number): number => {
    let [low, high] = [0, paddings.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((paddings[middle]?.at ?? 0) <= offset) low = middle + 1;
      else high = middle;
    }
    const last = paddings[low - 1];
    return last ? offset - last.before - Math.min(offset - last.at, last.width) : offset;
  };
  return { text: pieces.join('') + text.slice(copied), originalOffset };
}

/** The lexer finds where each begins. It would lose its way inside, and so is started anew after each. */
function* multiLineValues(text: string): Generator<[start: number, end: number]> {
  for (let found = nextValue(text, 0); found; found = nextValue(text, found.nextLine)) yield [found.start, found.end];
}

function nextValue(text: string, from: number): { start: number; end: number; nextLine: number } | undefined {
  let skipTo = from;
  for (const [lexeme, offset] of syntaxIn(text, from)) {
    if (offset >= skipTo && /^["'[{]/.test(lexeme)) {
      const end = endOfValue(text, offset);
      if (end === undefined) return undefined;
      skipTo = end;
      if (text.slice(offset, end).includes('\n')) {
        END_OF_LINE.lastIndex = end;
        // With more after it, a quote was left open, and was closed by the next value's.
        return END_OF_LINE.test(text) ? { start: offset, end, nextLine: END_OF_LINE.lastIndex } : undefined;
      }
    }
  }
  return undefined;
}

function endOfValue(text: string, start: number): number | undefined {
  let depth = 0;
  FLOW_TOKEN.lastIndex = start;
  for (let token = FLOW_TOKEN.exec(text); token; token = FLOW_TOKEN.exec(text)) {
    if (token[0] === '[' || token[0] === '{') depth++;
    if (token[0] === ']' || token[0] === '}') depth--;
    if (depth === 0) return FLOW_TOKEN.lastIndex;
  }
  return undefined;
}
