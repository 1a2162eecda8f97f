import { Composer, type CST, type Document, Lexer, LineCounter, Parser, type Tags, visit, type YAMLError } from 'yaml';
import { type AliasBudget, resolveAliases, TOO_DEEP } from './aliases.js';
import { explainYamlError } from './errors.js';
import { inMib, MANIFEST_LIMITS } from './limits.js';
import { Located, ManifestError, type Tree } from './located.js';
import { pad, type Padded, unpadded } from './padding.js';

/** Kubernetes reads YAML 1.1, in which `yes` is true, but without its dates, base 60 and collection types. */
const YAML_OPTIONS = {
  version: '1.1',
  uniqueKeys: false,
  customTags: (tags: Tags): Tags =>
    tags.filter(
      (tag) =>
        typeof tag === 'string' || (tag.format !== 'TIME' && /:(map|seq|str|null|bool|int|float)$/.test(tag.tag)),
    ),
} as const;

const DOCUMENT_START = new RegExp(
  [
    // Before a `---` line, unless that follows a directive, which belongs to it.
    /^(?=\uFEFF?---(?:[\s#]|$))(?<!^%.*\r?\n)/,
    // After a `...` or `---#` line.
    /^(?<=^(?:\.\.\.(?:[ \t].*)?|\uFEFF?---#.*)\r?\n)/,
    // At the BOM of a file that was joined on after a `---` line.
    /^(?=\uFEFF)(?<=^---(?:[ \t].*)?\r?\n)/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'm',
);
/** To kubectl this is a separator with a comment. To YAML it would be text. */
const GLUED_COMMENT = /^\uFEFF?---#/;

/** What comes along when a manifest is copied from a web page, and would get a puzzling message. */
const PASTED = [
  [/^\s*```/, 'remove the ``` lines of Markdown'],
  [/^\s*\/[/*]/, 'neither has // or /* comments'],
  [/\u00a0/, 'this line holds a no-break space: type a plain one'],
] as const;

/** One document, with its own stretch of the file. The stretches, joined, are the file. */
export interface ManifestDocument {
  readonly text: string;
  readonly root: Located;
}

/** Parses one document at a time. Throws a ManifestError at the first thing that is not YAML or JSON. */
export function* parseDocuments(text: string): Generator<ManifestDocument> {
  if (text.includes('\0')) throw new ManifestError('this is not text: save it as UTF-8, or as UTF-16 with a BOM', 1);
  const budget = { left: MANIFEST_LIMITS.valuesFromAliases + text.length };
  let firstLine = 1;
  for (const part of splitJsonStream(text) ?? text.split(DOCUMENT_START)) {
    if (part.length > MANIFEST_LIMITS.documentLength) {
      const limit = inMib(MANIFEST_LIMITS.documentLength);
      throw new ManifestError(`this document is over ${limit}: split it, or export fewer objects`, firstLine);
    }
    yield parsePart(part, firstLine, budget);
    firstLine += part.split('\n').length - 1;
  }
}

/** kubectl and jq print several JSON objects in a row, which is not YAML. */
function splitJsonStream(text: string): string[] | undefined {
  if (!/^\s*\{\s*"/.test(text)) return undefined;
  const parts = text.split(/(?<=\}[ \t\r]*\n)(?=\s*^\{)/m);
  return parts.length > 1 && parts.every(isJson) ? parts : undefined;
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function parsePart(text: string, firstLine: number, budget: AliasBudget): ManifestDocument {
  const lines = new LineCounter();
  lines.addNewLine(0);
  for (const { index } of text.matchAll(/\n/g)) lines.addNewLine(index + 1);
  const lastOffset = text.trimEnd().length;
  const lineAt = (offset: number): number => firstLine - 1 + lines.linePos(Math.min(offset, lastOffset)).line;

  let { documents, error } = compose(unpadded(GLUED_COMMENT.test(text) ? '' : text), lineAt);
  if (error) ({ documents, error } = compose(pad(text), lineAt));
  if (error) {
    const line = lineAt(startOfError(text, error.code, error.pos));
    const lineText = text.split('\n')[line - firstLine] ?? '';
    const cause = PASTED.find(([pattern]) => pattern.test(lineText))?.[1] ?? explainYamlError(error.code);
    const hint = /(^|[:-] )[ \t]*\{\{/m.test(text)
      ? '; if this is a Helm template, pass the output of "helm template"'
      : '';
    throw new ManifestError(`not valid YAML or JSON: ${cause}${hint}`, line);
  }
  const [document, another] = documents;
  if (another)
    throw new ManifestError('a second document starts here: put a "---" line before it', lineAt(another.range[0]));
  const tree: Tree = { lineAt, aliases: resolveAliases(document?.contents, lineAt, budget) };
  return { text, root: new Located(tree, document?.contents) };
}

/** Every offset in the result is one of the original text. */
function compose(
  { text, originalOffset }: Padded,
  lineAt: Tree['lineAt'],
): { documents: Document.Parsed[]; error: Pick<YAMLError, 'code' | 'pos'> | undefined } {
  const composer = new Composer(YAML_OPTIONS);
  const documents = [...composer.compose(tokensOf(text, (offset) => lineAt(originalOffset(offset))))];
  const errors = [...documents.flatMap((document) => document.errors), ...composer.streamInfo().errors];
  // kubectl takes a comment that is glued to a quote or a bracket.
  const error = errors.find(({ code, pos }) => code !== 'MISSING_CHAR' || !/^["'\]},]#/.test(text.slice(pos[0] - 1)));
  if (error) return { documents: [], error: { code: error.code, pos: [originalOffset(error.pos[0]), 0] } };

  const restore = ({ range }: { range?: number[] | null }): void =>
    void range?.splice(0, 3, ...range.map(originalOffset));
  for (const document of originalOffset(text.length) === text.length ? [] : documents) {
    restore(document);
    visit(document, { Node: (_, node) => restore(node) });
  }
  return { documents, error };
}

/** Drives the parser by hand, to stop at the limit before anything recurses. */
function* tokensOf(text: string, lineAt: Tree['lineAt']): Generator<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the scalar.
    if (parser.stack.length > MANIFEST_LIMITS.depth + 2) throw new ManifestError(TOO_DEEP, lineAt(parser.offset));
  }
  yield* parser.end();
}

/** An unclosed quote is reported where the text ends; people need the line where it starts. */
function startOfError(text: string, code: string, [start]: [number, number]): number {
  if (code !== 'MISSING_CHAR' || start < text.trimEnd().length) return start;
  const unclosed = /^[^"'#\n]*[:-] +(?:"[^"\n]*|'[^'\n]*)$/gm;
  return [...text.matchAll(unclosed)].at(-1)?.index ?? start;
}
