import { isUtf8 } from 'node:buffer';

/** A manifest's text with LF line ends, and the ways back to the form in which it was saved. */
export interface Source {
  readonly text: string;
  withLineEnds(text: string): string;
  encode(text: string): Buffer;
}

type Encoding = 'utf8' | 'utf16le' | 'utf16be' | 'latin1';

export function decodeSource(bytes: Buffer): Source {
  const encoding = encodingOf(bytes);
  const decoded = encoding === 'utf16be' ? swapped(bytes).toString('utf16le') : bytes.toString(encoding);
  const bom = decoded.startsWith('\uFEFF') ? '\uFEFF' : '';
  // A file of mixed line ends is kept as it is: the parser reads both.
  const [lineEnd = '\n', another] = new Set(decoded.match(/\r\n?|\n/g));
  const eol = another ? '\n' : lineEnd;
  const withLineEnds = (text: string): string => text.replaceAll('\n', eol);
  return {
    text: decoded.slice(bom.length).replaceAll(eol, '\n'),
    withLineEnds,
    encode(text) {
      const saved = bom + withLineEnds(text);
      return encoding === 'utf16be' ? swapped(Buffer.from(saved, 'utf16le')) : Buffer.from(saved, encoding);
    },
  };
}

/** YAML starts with a BOM or an ASCII character, so its first two bytes give UTF-16 away. */
function encodingOf(bytes: Buffer): Encoding {
  const [first, second] = bytes;
  if (bytes.length % 2 === 0) {
    if ((first === 0xff && second === 0xfe) || second === 0) return 'utf16le';
    if ((first === 0xfe && second === 0xff) || first === 0) return 'utf16be';
  }
  // Latin-1 gives every byte back as it came, whatever the code page was.
  return isUtf8(bytes) ? 'utf8' : 'latin1';
}

function swapped(bytes: Buffer): Buffer {
  return Buffer.from(bytes).swap16();
}
