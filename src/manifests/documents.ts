import { type Alias, isAlias, isCollection, isNode, isPair, LineCounter, type Node, parseAllDocuments } from 'yaml';
import type { Tags } from 'yaml';
import { quote } from '../spec/problem.js';
import { explainYamlError } from '../spec/yaml-errors.js';
import { Located, ManifestError, type Tree } from './located.js';

const MAX_DEPTH = 200;
const MAX_EXPANDED_NODES = 2_000_000;

/** Kubernetes reads YAML 1.1, in which `yes` is true, but without its dates, base 60 and collection types. */
const YAML_OPTIONS = {
  version: '1.1',
  uniqueKeys: false,
  prettyErrors: false,
  customTags: (tags: Tags): Tags =>
    tags.filter(
      (tag) =>
        typeof tag === 'string' || (tag.format !== 'TIME' && /:(map|seq|str|null|bool|int|float)$/.test(tag.tag)),
    ),
} as const;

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

/** Throws a ManifestError at the first thing that is not YAML or JSON. */
export function parseDocuments(text: string): ManifestDocument[] {
  let firstLine = 1;
  return splitJsonStream(text).flatMap((part) => {
    const documents = parseStream(part, firstLine);
    firstLine += part.split('\n').length - 1;
    return documents;
  });
}

/** kubectl and jq print several JSON objects in a row, which is not YAML. */
function splitJsonStream(text: string): string[] {
  if (!/^\s*\{\s*"/.test(text)) return [text];
  const parts = text.split(/(?<=\}[ \t\r]*\n)(?=\s*^\{)/m);
  return parts.length > 1 && parts.every(isJson) ? parts : [text];
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function parseStream(text: string, firstLine: number): ManifestDocument[] {
  const lineCounter = new LineCounter();
  const parsed = parseAllDocuments(text, { ...YAML_OPTIONS, lineCounter });
  const lastOffset = text.trimEnd().length;
  const lineAt = (offset: number): number => firstLine - 1 + lineCounter.linePos(Math.min(offset, lastOffset)).line;

  const error = ('empty' in parsed ? parsed.errors : parsed.flatMap((document) => document.errors))[0];
  if (error) {
    const line = lineAt(startOfError(text, error.code, error.pos));
    const lineText = text.split('\n')[line - firstLine] ?? '';
    const cause = PASTED.find(([pattern]) => pattern.test(lineText))?.[1] ?? explainYamlError(error.code);
    const hint = /(^|[:-] )[ \t]*\{\{/m.test(text)
      ? '; if this is a Helm template, pass the output of "helm template"'
      : '';
    throw new ManifestError(`not valid YAML or JSON: ${cause}${hint}`, line);
  }
  return parsed.map((document, index) => {
    const start = parsed[index - 1]?.range[2] ?? 0;
    const end = index === parsed.length - 1 ? text.length : document.range[2];
    const tree: Tree = { lineAt, aliases: resolveAliases(document.contents, lineAt) };
    return { text: text.slice(start, end), root: new Located(tree, document.contents) };
  });
}

/** An unclosed quote is reported where the text ends; people need the line where it starts. */
function startOfError(text: string, code: string, [start]: [number, number]): number {
  if (code !== 'MISSING_CHAR' || start < text.trimEnd().length) return start;
  const unclosed = /^[^"'#\n]*[:-] +(?:"[^"\n]*|'[^'\n]*)$/gm;
  return [...text.matchAll(unclosed)].at(-1)?.index ?? start;
}

/** Also refuses what would make later walks endless: cycles, alias bombs and absurd depth. */
function resolveAliases(root: unknown, lineAt: Tree['lineAt']): Map<Alias, Node> {
  const aliases = new Map<Alias, Node>();
  const anchors = new Map<string, Node>();
  const sizes = new Map<Node, number>();

  const measure = (node: unknown, depth: number): number => {
    if (isPair(node)) return measure(node.key, depth) + measure(node.value, depth);
    if (!isNode(node)) return 0;
    const fail = (message: string): never => {
      throw new ManifestError(message, lineAt(node.range?.[0] ?? 0));
    };
    if (isAlias(node)) {
      const target = anchors.get(node.source) ?? fail(`no anchor ${quote(node.source)} comes before this alias`);
      aliases.set(node, target);
      return sizes.get(target) ?? fail('this alias is inside its own anchor');
    }
    if (depth > MAX_DEPTH) fail(`nested more than ${MAX_DEPTH} levels deep`);
    if (node.anchor) anchors.set(node.anchor, node);
    let size = 1;
    if (isCollection(node)) for (const item of node.items) size += measure(item, depth + 1);
    if (size > MAX_EXPANDED_NODES) fail(`with its aliases written out, this holds over ${MAX_EXPANDED_NODES} values`);
    if (node.anchor) sizes.set(node, size);
    return size;
  };
  measure(root, 0);
  return aliases;
}
