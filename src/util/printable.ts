export const MESSAGE_LENGTH = 512;
export const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** Makes a user's text safe for a condition, a log line or a terminal. */
export function printable(text: string, maxLength = MESSAGE_LENGTH): string {
  const short = text.length > maxLength ? `${text.slice(0, maxLength - 3)}...` : text;
  return short.replace(UNPRINTABLE, '?');
}

export function quote(text: string): string {
  return `"${printable(text, 80)}"`;
}
