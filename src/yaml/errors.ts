import type { ErrorCode } from 'yaml';

const INDENT = 'the indentation is wrong, or a bracket is not closed';
const NEEDS_QUOTES = 'a value starts with a character that YAML reserves: put it in quotes';
const ONE_PER_LINE = 'put each field on its own line, in line with its siblings, and quote a value that holds ": "';

const EXPLANATIONS: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape: double it, or use single quotes',
  BAD_INDENT: INDENT,
  BAD_SCALAR_START: NEEDS_QUOTES,
  BLOCK_AS_IMPLICIT_KEY: ONE_PER_LINE,
  BLOCK_IN_FLOW: 'a comma is missing between fields in brackets, or a value that holds ": " needs quotes',
  DUPLICATE_KEY: 'a key is repeated: keep one',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing',
  MULTILINE_IMPLICIT_KEY: 'a colon and a space are missing after a name, or a comma between fields',
  TAB_AS_INDENT: 'a tab is used to indent: use spaces',
};

/** The library's own messages quote the source, which may hold a secret. */
export function explainYamlError(code: ErrorCode): string {
  return EXPLANATIONS[code] ?? 'something unexpected stands here: check the quotes, brackets and indentation';
}
