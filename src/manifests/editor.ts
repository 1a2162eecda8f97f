import { isDeepStrictEqual } from 'node:util';
import { isAlias, isCollection, isMap, isNode, isSeq, type Node, type Pair, visit, type YAMLMap } from 'yaml';
import { parseDocuments } from '../yaml/documents.js';
import { isMerge, type Located, ManifestError, nameOf, type Path } from '../yaml/located.js';
import { insert, removePair, replaceValue, startOf } from './splice.js';

/** Entries for the mapping at `path`, or items for the list there. What is missing of the path is made. */
export interface Addition {
  readonly path: Path;
  readonly added: Record<string, unknown> | unknown[];
}

export interface Changes {
  readonly removals: readonly Path[];
  readonly additions: readonly Addition[];
}

/** Where a new key reads best. */
const GOES_BEFORE: Partial<Record<string, string>> = { metadata: 'spec', readinessGates: 'containers' };

/**
 * The text is parsed again after each change. One pod's probes need some 40 changes, but each alias that must be
 * written out is one more. So past this many parses of the text, and this many characters besides, the editor gives up.
 */
const MAX_PARSES = 100;
const SPARE_CHARACTERS = 10_000_000;

class Uneditable extends Error {}

/**
 * Makes the changes in one document's text. The result is read again, and is returned only if it means
 * the old document with exactly these changes.
 */
export function editDocument(text: string, changes: Changes): string | undefined {
  const root = rootOf(text);
  const expected = applyToValue(root.value, changes);
  // Removing a probe where it is written suits all who share it, if all of them lose it. That keeps the aliases.
  for (const keepSharing of [true, false]) {
    try {
      const editor = new Editor(text, root);
      for (const path of changes.removals.toReversed()) editor.remove(path, keepSharing);
      for (const addition of changes.additions) editor.add(addition);
      if (isDeepStrictEqual(editor.root.value, expected)) return editor.text;
    } catch (error) {
      if (!(error instanceof ManifestError || error instanceof Uneditable)) throw error;
    }
  }
  return undefined;
}

export function applyToValue(root: unknown, { removals, additions }: Changes): unknown {
  type Branch = Record<string | number, unknown>;
  const reach = (path: Path): Branch => path.reduce((at, step) => (at[step] ??= {}) as Branch, root as Branch);
  for (const path of removals) Reflect.deleteProperty(reach(path.slice(0, -1)), path.at(-1) ?? '');
  for (const { path, added } of additions) {
    const [parent, key] = [reach(path.slice(0, -1)), path.at(-1) ?? ''];
    parent[key] = Array.isArray(added)
      ? [...((parent[key] ?? []) as unknown[]), ...added]
      : { ...(parent[key] as Branch), ...added };
  }
  return root;
}

/** Before it changes a value, it writes out each alias and merge through which another place shares that value. */
class Editor {
  #charactersLeft: number;

  constructor(
    public text: string,
    public root: Located,
  ) {
    this.#charactersLeft = MAX_PARSES * text.length + SPARE_CHARACTERS;
  }

  remove(path: Path, keepSharing: boolean): void {
    if (!keepSharing) {
      this.#own(path.slice(0, -1));
      while (this.#unmerge(this.#at(path.slice(0, -1)), path.at(-1)) || this.#detach(this.#at(path).written, true));
    }
    const origin = this.root.get(...path)?.origin;
    if (origin) this.#update(removePair(this.text, origin));
  }

  add({ path, added }: Addition): void {
    if (!this.root.get(...path)) {
      this.add({ path: path.slice(0, -1), added: { [path.at(-1) ?? '']: added } });
      return;
    }
    this.#own(path);
    const target = this.#at(path);
    const { node } = target;
    const inFlow = Boolean(target.origin?.map.flow);
    if ((isMap(node) || isSeq(node)) && (node.items.length > 0 || inFlow)) {
      const next = target.get(GOES_BEFORE[Object.keys(added)[0] ?? ''] ?? '')?.origin;
      this.#update(insert(this.text, node, added, next?.map === node ? next.pair : undefined));
    } else {
      this.#update(replaceValue(this.text, target, inFlow, added));
    }
  }

  #at(path: Path): Located {
    const found = this.root.get(...path);
    if (!found) throw new Uneditable();
    return found;
  }

  #update(text: string): true {
    this.#charactersLeft -= text.length;
    if (this.#charactersLeft < 0) throw new Uneditable();
    this.root = rootOf(text);
    this.text = text;
    return true;
  }

  /** Makes each value on the path one that is written there, and is used nowhere else. */
  #own(path: Path): void {
    for (let length = 1; length <= path.length; length++) {
      const here = (): Located => this.#at(path.slice(0, length));
      const parent = (): Located => this.#at(path.slice(0, length - 1));
      while (here().origin && here().origin?.map !== parent().node && this.#unmerge(parent(), path[length - 1]));
      if (isAlias(here().written)) this.#writeOut(here(), parent());
      while (this.#detach(here().written, false));
    }
  }

  #writeOut(alias: Located, parent: Located): true {
    if ([...alias.walk()].some((at) => at.hasLateMerge)) throw new Uneditable();
    return this.#update(replaceValue(this.text, alias, isCollection(parent.node) && !!parent.node.flow, alias.value));
  }

  /** Writes out the merge, if any, that offers `key` to this mapping. */
  #unmerge(at: Located, key: unknown): boolean {
    const pairs = isMap(at.node) ? at.node.items : [];
    const merge = pairs.find((pair) => isMerge(pair) && at.mergedBy(pair).some(([name]) => name === key));
    return merge ? this.#writeOutMerge(at, merge) : false;
  }

  #writeOutMerge(at: Located, pair: Pair): true {
    if (at.hasLateMerge) throw new Uneditable();
    const map = at.node as YAMLMap;
    const own = new Set(map.items.map(nameOf));
    const entries = at.mergedBy(pair).flatMap(([name]) => (own.has(name) ? [] : [[name, at.get(name)?.value]]));
    if (entries.length === 0) return this.#update(removePair(this.text, { map, pair }));

    const inserted = insert(this.text, map, Object.fromEntries(entries) as object, pair);
    const movedTo = startOf(pair) + inserted.length - this.text.length;
    this.#update(inserted);
    let removed = inserted;
    visit(this.root.written as Node, {
      Pair: (_, moved, ancestors) => {
        if (startOf(moved) === movedTo)
          removed = removePair(inserted, { map: ancestors.at(-1) as YAMLMap, pair: moved });
      },
    });
    return this.#update(removed);
  }

  /** Writes out one alias of `node`, or with `deep` of anything inside it. False if there is none left. */
  #detach(node: unknown, deep: boolean): boolean {
    if (!isNode(node)) return false;
    const { tree } = this.root;
    const isInside = (inner: Node): boolean =>
      startOf(inner) >= startOf(node) && startOf(inner) < (node.range?.[1] ?? 0);
    const [alias] =
      [...tree.aliases].find(([from, to]) => (deep ? isInside(to) && !isInside(from) : to === node)) ?? [];
    if (!alias) return false;

    for (const parent of this.root.walk()) {
      const pairs = isMap(parent.node) ? parent.node.items : [];
      const merge = pairs.find(
        (pair) => isMerge(pair) && (isSeq(pair.value) ? pair.value.items : [pair.value]).includes(alias),
      );
      if (merge) return this.#writeOutMerge(parent, merge);
      const user = [...parent.entries.values(), ...parent.items].find((child) => child.written === alias);
      if (user) return this.#writeOut(user, parent);
    }
    throw new Uneditable();
  }
}

function rootOf(text: string): Located {
  const [document, another] = parseDocuments(text);
  if (!document || another) throw new Uneditable();
  return document.root;
}
