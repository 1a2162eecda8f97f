import { Composer, type CST, type Document, Lexer, LineCounter, Parser } from 'yaml';
import { explainYamlError } from '../yaml/errors.js';
import { Field } from './field.js';
import { LIMITS } from './limits.js';
import { Invalid } from './problem.js';

/** Whether the text holds nothing but white space and comments, which counts as no annotation. */
export function isBlank(text: string): boolean {
  return !/^[ \t\uFEFF]*[^# \t\r\n\uFEFF]/m.test(text);
}

/** Parses an annotation at a bounded cost. Every scalar stays text, so that 1.10 and 007 keep their spelling. */
export function readDocument(annotation: string): Field {
  const bytes = Buffer.byteLength(annotation);
  if (bytes > LIMITS.annotationBytes) {
    throw new Invalid(`the annotation is ${bytes} bytes long: shorten it to ${LIMITS.annotationBytes} or fewer`);
  }
  const text = annotation.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  if (text.split('\\').length > LIMITS.backslashes + 1) {
    throw new Invalid(`the annotation has more than ${LIMITS.backslashes} backslashes: shorten it`);
  }
  const lines = new LineCounter();
  const lastOffset = text.trimEnd().length;
  const lineAt = (offset: number): number => lines.linePos(Math.min(offset, lastOffset)).line;

  const documents = compose(tokenize(text, lines), text.length);
  const error = documents.flatMap((document) => document.errors)[0];
  if (error) throw syntaxError(explainYamlError(error.code), lineAt(error.pos[0]));

  const [first, second] = documents
    .map((document) => new Field(document.contents, '', lineAt))
    .filter((field) => !field.isEmpty);
  if (second) throw syntaxError('a second document starts: give each probe an annotation of its own', second.line);
  return first ?? new Field(null, '', lineAt);
}

function compose(tokens: CST.Token[], length: number): Document[] {
  // The library makes an Error for each mistake, and the stack traces of thousands would stall the agent.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    // Repeated keys are left to Field, which can name their path.
    return [...new Composer({ schema: 'failsafe', uniqueKeys: false }).compose(tokens, true, length)];
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Drives the parser by hand, to stop at a limit before the recursive composer sees anything. */
function tokenize(text: string, lines: LineCounter): CST.Token[] {
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  let count = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > LIMITS.yamlDepth) {
      throw syntaxError('it is nested more deeply than any probe', lines.lineStarts.length);
    }
    if (++count > LIMITS.yamlTokens) {
      throw new Invalid(`the annotation has more than ${LIMITS.yamlTokens} YAML tokens: shorten it`);
    }
  }
  return [...tokens, ...parser.end()];
}

function syntaxError(explanation: string, line: number): Invalid {
  return new Invalid(`bad YAML on line ${line} of the annotation: ${explanation}`, line);
}
