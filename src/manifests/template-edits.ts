// The editor parses its text again after each change. So in a long document, such as a List, each pod template is
// cut out and edited as a document of its own, which keeps the time linear.
import { isDeepStrictEqual } from 'node:util';
import { isMap } from 'yaml';
import { type ManifestDocument, parseDocuments } from '../yaml/documents.js';
import { type Located, ManifestError } from '../yaml/located.js';
import { applyToValue, type Changes, editDocument } from './editor.js';
import { endOf, lineEnd, lineStart, startOf } from './splice.js';

/** Characters parsed, where templates share values and so must be edited together. It takes some ten seconds. */
const MAX_SHARED_WORK = 10_000_000;

export interface TemplateChanges extends Changes {
  readonly template: Located;
}

/** Gives undefined unless the result means the old document with exactly these changes. */
export function editTemplates({ text, root }: ManifestDocument, all: readonly TemplateChanges[]): string | undefined {
  if (all.length === 1) return editDocument(text, merged(all));
  const isShared = sharingTest(root);
  const [pieces, shared]: [string[], Changes[]] = [[], []];
  let copied = 0;
  for (const changes of all) {
    if (isShared(changes.template)) {
      shared.push(changes);
      continue;
    }
    const edit = editAlone(text, changes);
    if (!edit) return undefined;
    pieces.push(text.slice(copied, edit.from), edit.text);
    copied = edit.to;
  }
  const rest = merged(shared);
  const alone = pieces.join('') + text.slice(copied);
  if ((rest.removals.length + rest.additions.length) * alone.length > MAX_SHARED_WORK) return undefined;
  const edited = shared.length > 0 ? editDocument(alone, rest) : alone;
  return edited !== undefined && means(edited, applyToValue(root.value, merged(all))) ? edited : undefined;
}

function merged(all: readonly Changes[]): Changes {
  return { removals: all.flatMap(({ removals }) => removals), additions: all.flatMap(({ additions }) => additions) };
}

/** Returns a function that tells whether an alias ties a value to any other place. */
function sharingTest({ tree }: Located): (at: Located) => boolean {
  const ties = [...new Set([...tree.aliases].flat())];
  return ({ written }) =>
    !isMap(written) ||
    ties.some(({ range }) => (range?.[0] ?? 0) < (written.range?.[1] ?? 0) && (range?.[1] ?? 0) > startOf(written));
}

function editAlone(text: string, changes: TemplateChanges): { from: number; to: number; text: string } | undefined {
  const { template } = changes;
  const [from, end] = [startOf(template.node), endOf(text, template.node)];
  const isFlow = isMap(template.node) && template.node.flow;
  const to = isFlow ? end : Math.min(lineEnd(text, end) + 1, text.length);
  // A block's first line must stand in its column, as the others do.
  const indent = isFlow ? '' : ' '.repeat(from - lineStart(text, from));
  const depth = template.path.length;
  const edited = editDocument(indent + text.slice(from, to), {
    removals: changes.removals.map((path) => path.slice(depth)),
    additions: changes.additions.map(({ path, added }) => ({ path: path.slice(depth), added })),
  });
  return edited === undefined ? undefined : { from, to, text: edited.slice(indent.length) };
}

function means(text: string, expected: unknown): boolean {
  try {
    const [document, another] = parseDocuments(text);
    return !another && isDeepStrictEqual(document?.root.value, expected);
  } catch (error) {
    if (error instanceof ManifestError) return false;
    throw error;
  }
}
