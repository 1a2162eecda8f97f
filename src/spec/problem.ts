import { printable } from '../util/printable.js';
import type { Problem } from './types.js';

export function listOf(names: readonly string[]): string {
  const shown = names.slice(0, 6).map((name) => printable(name, 40));
  return shown.join(', ') + (names.length > shown.length ? ', ...' : '');
}

export function problem(reason: Problem['reason'], message: string, line?: number): Problem {
  return { reason, message: printable(message), ...(line !== undefined && { line }) };
}

/** Thrown at an annotation's first mistake. */
export class Invalid extends Error {
  constructor(
    message: string,
    readonly line?: number,
  ) {
    super(message);
  }
}

export function problemFrom(error: unknown): Problem {
  if (error instanceof Invalid) return problem('InvalidProbe', error.message, error.line);
  // Any other error's text may quote the annotation, and so a header's value.
  return problem('InvalidProbe', 'the annotation could not be read: write it as a plain YAML or JSON probe');
}
