// As much of a shell's grammar as probes use. Anything else leaves the probe as it is.
import { throwUnconvertible } from '../unconvertible.js';
import { type Environment, withinLimit } from './environment.js';

const SUBSTITUTION = String.raw`\$\([^()]*\)|\$\{[^{}]*\}`;
const DOUBLE_QUOTED = String.raw`"(?:[^"\\\x60$]|\\[^]|${SUBSTITUTION}|\$(?![({]))*"`;
const PIECE = String.raw`[\w@%+=:,./?[\]\ue000-\uf8ff-]|'[^']*'|${DOUBLE_QUOTED}|\\[^]|${SUBSTITUTION}|\$\w+`;
const OPERATOR = String.raw`\|\||&&|[|;\n]|2>&1|&>|\d?(?:<>|[<>])`;
const TOKEN = new RegExp(String.raw`(?:[ \t]|\\\n)+|#[^\n]*|(${OPERATOR}|(?:${PIECE})+#?)`, 'gy');
const PIECES = new RegExp(PIECE, 'g');
const EXPANSIONS = new RegExp(String.raw`\\[$\x60"\\\n]|${SUBSTITUTION}|\$[\w@*#?$!-]\w*`, 'g');
const IS_OPERATOR = new RegExp(`^(?:${OPERATOR})$`);

export const tooMuchShell = (): never =>
  throwUnconvertible(
    'its shell command has a condition, a redirection or several commands that an annotation cannot express',
  );

/** Each statement's operators and words, still with their quotes. Comments and a shebang are dropped. */
export function statementsOf(script: string): string[][] {
  const statements: string[][] = [[]];
  let length = 0;
  for (const [whole, token] of script.matchAll(TOKEN)) {
    length += whole.length;
    if (token?.endsWith('#')) tooMuchShell();
    if (token === ';' || token === '\n') statements.push([]);
    else if (token) statements.at(-1)?.push(token);
  }
  return length === script.length ? statements.filter((tokens) => tokens.length > 0) : tooMuchShell();
}

export function isOperator(token: string): boolean {
  return IS_OPERATOR.test(token);
}

/** The words that a program gets. One that is unquoted and comes to nothing is dropped. */
export function expandWords(words: readonly string[], environment: Environment): string[] {
  return words.flatMap((word) => {
    const value = expandWord(word, environment);
    return value === '' && !/['"]/.test(word) ? [] : value;
  });
}

export function expandWord(word: string, environment: Environment): string {
  if (isOperator(word)) tooMuchShell();
  const expand = (text: string): string =>
    text.startsWith('\\') ? text.slice(1).replace('\n', '') : substitute(text, environment);
  const expanded = word.replace(PIECES, (piece) => {
    if (piece.startsWith("'")) return piece.slice(1, -1);
    if (piece.startsWith('"')) return piece.slice(1, -1).replace(EXPANSIONS, expand);
    if (piece.length === 1) return piece;
    const value = expand(piece);
    // A shell would split it into words, or look for files.
    return piece.startsWith('$') && /[\s*]/.test(value) ? tooMuchShell() : value;
  });
  return withinLimit(expanded);
}

function substitute(text: string, environment: Environment): string {
  const [, bare, braced, fallback] = /^\$(?:([a-z_]\w*)|\{([a-z_]\w*)(?::-([\w@%+=:,./-]*))?\})$/i.exec(text) ?? [];
  const name = bare ?? braced;
  if (name) return environment.valueOf(name, fallback);

  const [, file] = /^\$\(\s*(?:<\s*|cat\s+)(\S+)\s*\)$/.exec(text) ?? [];
  if (!file)
    throwUnconvertible('its shell command depends on another command, or on a variable in a way that is not plain');
  const [[path, ...more] = [], ...others] = statementsOf(file);
  if (!path || more.length > 0 || others.length > 0) return tooMuchShell();
  return environment.contentOf(expandWord(path, environment));
}
