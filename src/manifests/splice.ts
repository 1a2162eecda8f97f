import { isCollection, isNode, isPair, isScalar, stringify, type YAMLMap, type YAMLSeq } from 'yaml';
import { syntaxIn } from '../yaml/lexemes.js';
import type { Located, Origin } from '../yaml/located.js';

/*
 * Edits that replace a stretch of text and leave every other byte alone, which printing a parsed document does not.
 * Each takes the text that its nodes were parsed from. None knows about anchors: see editor.ts.
 */

export function startOf(item: unknown): number {
  const node = isPair(item) ? item.key : item;
  return isNode(node) ? (node.range?.[0] ?? 0) : 0;
}

/** The end of the last value, before any comment that follows it. */
export function endOf(text: string, item: unknown): number {
  if (isPair(item)) return endOf(text, item.value ?? item.key);
  if (isCollection(item) && !item.flow) return endOf(text, item.items.at(-1));
  const end = isNode(item) ? (item.range?.[1] ?? 0) : 0;
  return isScalar(item) && text[end - 1] === '\n' ? end - 1 : end;
}

export const lineStart = (text: string, offset: number): number =>
  offset ? text.lastIndexOf('\n', offset - 1) + 1 : 0;
export const lineEnd = (text: string, offset: number): number =>
  text.includes('\n', offset) ? text.indexOf('\n', offset) : text.length;
const indentAt = (text: string, offset: number): string => ' '.repeat(offset - lineStart(text, offset));
const leadOf = (text: string, offset: number): string => text.slice(lineStart(text, offset), offset);
const splice = (text: string, from: number, to: number, put: string): string =>
  text.slice(0, from) + put + text.slice(to);

/** Block YAML whose lines after the first are indented. */
function block(value: unknown, indent: string): string {
  const yaml = stringify(value, { version: '1.1', lineWidth: 0, aliasDuplicateObjects: false, blockQuote: 'literal' });
  return yaml.slice(0, -1).replace(/\n(?=.)/g, `\n${indent}`);
}

/** JSON suits both a JSON file and YAML's flow style. With an indent, it takes a line for each entry. */
function flow(value: unknown, indent?: string): string {
  if (indent === undefined)
    return JSON.stringify(value, null, 1).replace(/(,?)\n */g, (_, comma) => (comma ? ', ' : ''));
  return JSON.stringify(value, null, indent.includes('\t') ? '\t' : 2).replaceAll('\n', `\n${indent}`);
}

/** The white space before an item that starts its line. */
function ownLineIndent(text: string, item: unknown): string | undefined {
  const lead = leadOf(text, startOf(item));
  return lead.trim() === '' ? lead : undefined;
}

function commentsIn(text: string, from: number, to: number): string[] {
  const comments: string[] = [];
  for (const [lexeme, offset] of syntaxIn(text.slice(0, to))) {
    if (offset >= from && lexeme.startsWith('#')) comments.push(lexeme);
  }
  return comments;
}

/** Removes an entry. The comments that were inside it stay, in its place. */
export function removePair(text: string, { map, pair }: Origin): string {
  const start = startOf(pair);
  const indent = indentAt(text, start);
  const end = map.flow ? endOf(text, pair) : lineEnd(text, endOf(text, pair));
  const keep = (from: number, to: number): string => {
    const comments = commentsIn(text, from, to).map((comment) => `${comment}\n${indent}`);
    return splice(text, from, to, (comments.length > 0 && text[from - 1] !== ' ' ? ' ' : '') + comments.join(''));
  };
  const index = map.items.indexOf(pair);
  const [before, after] = [map.items[index - 1], map.items[index + 1]];
  if (map.flow) return after ? keep(start, startOf(after)) : keep(before ? endOf(text, before) : start, end);
  // The entry shares its line with a list's dash, which the next entry takes over.
  if (ownLineIndent(text, pair) === undefined) return keep(start, after ? startOf(after) : end);
  const comments = commentsIn(text, start, end).map((comment) => `${indent}${comment}\n`);
  return splice(text, lineStart(text, start), end + 1, comments.join(''));
}

/** Adds entries to a mapping, or items to a list: before the item `before`, or else last. */
export function insert(text: string, collection: YAMLMap | YAMLSeq, added: object, before?: unknown): string {
  const last: unknown = collection.items.at(-1);
  if (collection.flow) {
    const indent = last === undefined ? undefined : ownLineIndent(text, before ?? last);
    const rendered = Object.entries(added).map(
      ([key, value]) => (Array.isArray(added) ? '' : `${JSON.stringify(key)}: `) + flow(value, indent),
    );
    const comma = indent === undefined ? ', ' : `,\n${indent}`;
    if (before) return splice(text, startOf(before), startOf(before), rendered.join(comma) + comma);
    const at = last === undefined ? startOf(collection) + 1 : endOf(text, last);
    return splice(text, at, at, (last === undefined ? '' : comma) + rendered.join(comma));
  }
  const indent = indentAt(text, startOf(isPair(last) ? last : collection));
  if (!before) {
    const at = lineEnd(text, endOf(text, last));
    return splice(text, at, at, `\n${indent}${block(added, indent)}`);
  }
  // The comment lines just above an entry are about that entry.
  let at = startOf(before);
  while (leadOf(text, at) === indent && at > indent.length) {
    const above = lineStart(text, lineStart(text, at) - 1);
    if (!text.startsWith(`${indent}#`, above)) break;
    at = above + indent.length;
  }
  return splice(text, at, at, `${block(added, indent)}\n${indent}`);
}

/** Puts `value` in the place of an alias, a null or an empty collection. */
export function replaceValue(text: string, at: Located, inFlow: boolean, value: unknown): string {
  const [from, to] = [startOf(at.written), endOf(text, at.written)];
  const isFilled = typeof value === 'object' && value !== null && Object.keys(value).length > 0;
  if (inFlow || !isFilled) return splice(text, from, to, (text[from - 1] === ':' ? ' ' : '') + flow(value));
  const indent = at.origin ? `${indentAt(text, startOf(at.origin.pair))}  ` : indentAt(text, from);
  const end = lineEnd(text, to);
  const comment = text.slice(to, end).trim();
  if (!at.origin && !comment) return splice(text, from, end, block(value, indent));
  const head = text.slice(0, from).trimEnd() + (comment && ` ${comment}`);
  return `${head}\n${indent}${block(value, indent)}${text.slice(end)}`;
}
