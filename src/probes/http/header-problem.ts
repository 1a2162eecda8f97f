import type { Header } from '../types.js';

const TOKEN = /^[!#$%&'*+.^_`|~0-9A-Za-z-]+$/;
const CONTROL = /[^\t\x20-\x7e\x80-\uffff]/;

/** Why a header cannot be sent, if it cannot. These are the two things that kubelet refuses too. */
export function headerProblem({ name, value }: Header): string | undefined {
  if (!TOKEN.test(name)) return "a header's name must be letters, digits and hyphens, with no space or colon";
  if (CONTROL.test(value)) return "a header's value must be one line, with no control characters";
  return undefined;
}
