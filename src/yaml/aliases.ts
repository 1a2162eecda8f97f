import { type Alias, isAlias, isCollection, isNode, isPair, type Node } from 'yaml';
import { quote } from '../util/printable.js';
import { MANIFEST_LIMITS } from './limits.js';
import { ManifestError, type Tree } from './located.js';

export const TOO_DEEP = `nested more than ${MANIFEST_LIMITS.depth} levels deep`;

/** How many more values a file's aliases may stand for. */
export interface AliasBudget {
  left: number;
}

/** With aliases written out. */
interface Extent {
  size: number;
  height: number;
}

/** Also refuses what would make later walks endless: cycles, alias bombs and absurd depth. */
export function resolveAliases(root: unknown, lineAt: Tree['lineAt'], budget: AliasBudget): Map<Alias, Node> {
  const aliases = new Map<Alias, Node>();
  const anchors = new Map<string, Node>();
  const extents = new Map<Node, Extent>();
  const fail = (node: Node, message: string): never => {
    throw new ManifestError(message, lineAt(node.range?.[0] ?? 0));
  };

  const follow = (alias: Alias): Extent => {
    const target = anchors.get(alias.source) ?? fail(alias, `no anchor ${quote(alias.source)} comes before this alias`);
    const extent = extents.get(target) ?? fail(alias, 'this alias is inside its own anchor');
    aliases.set(alias, target);
    budget.left -= extent.size;
    if (budget.left >= 0) return extent;
    return fail(alias, `the file's aliases stand for over ${MANIFEST_LIMITS.valuesFromAliases} values: use fewer`);
  };

  const measure = (node: Node, depth: number): Extent => {
    const extent = isAlias(node) ? follow(node) : { size: 1, height: 0 };
    if (depth + extent.height > MANIFEST_LIMITS.depth) fail(node, TOO_DEEP);
    if (node.anchor) anchors.set(node.anchor, node);
    const children = isCollection(node)
      ? node.items.flatMap((item) => (isPair(item) ? [item.key, item.value] : item))
      : [];
    for (const child of children.filter((each) => isNode(each))) {
      const { size, height } = measure(child, depth + 1);
      extent.size += size;
      extent.height = Math.max(extent.height, height + 1);
    }
    if (node.anchor) extents.set(node, extent);
    return extent;
  };
  if (isNode(root)) measure(root, 0);
  return aliases;
}
