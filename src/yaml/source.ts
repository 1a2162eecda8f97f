import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** A file's text with LF line ends, and the ways back to the form in which it was saved. */
export interface Source {
  readonly text: string;
  withLineEnds(text: string): string;
  /** Undefined if the file's own text would not give its bytes back, as when it is not in UTF-8 or UTF-16. */
  encode(text: string): Buffer | undefined;
}

/** As in kubectl, a BOM decides between UTF-8 and UTF-16, and bytes without one are UTF-8. */
export function decodeSource(bytes: Buffer): Source {
  const decoded = legacyHookDecode(bytes, 'utf-8');
  // A file of mixed line ends is kept as it is: the parser reads both.
  const [lineEnd = '\n', another] = new Set(decoded.match(/\r\n?|\n/g));
  const eol = another ? '\n' : lineEnd;
  const withLineEnds = (text: string): string => text.replaceAll('\n', eol);
  const encoding = getBOMEncoding(bytes);
  const encode = (text: string): Buffer => {
    const encoded = Buffer.from(encoding ? `\uFEFF${text}` : text, encoding?.startsWith('utf-16') ? 'utf16le' : 'utf8');
    return encoding === 'utf-16be' ? encoded.swap16() : encoded;
  };
  return {
    text: decoded.replaceAll(eol, '\n'),
    withLineEnds,
    encode: (text) => (encode(decoded).equals(bytes) ? encode(withLineEnds(text)) : undefined),
  };
}
