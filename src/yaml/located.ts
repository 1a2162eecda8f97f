import { type Alias, isAlias, isMap, isNode, isScalar, isSeq, type Node, type Pair, type YAMLMap } from 'yaml';

export type Path = readonly (string | number)[];

/** The manifest cannot be read. */
export class ManifestError extends Error {
  constructor(
    message: string,
    readonly line: number,
  ) {
    super(message);
  }
}

export interface Tree {
  readonly lineAt: (offset: number) => number;
  readonly aliases: ReadonlyMap<Alias, Node>;
}

/** Where a mapping's entry is written, which after a merge is in another mapping. */
export interface Origin {
  readonly map: YAMLMap;
  readonly pair: Pair;
}

export function isMerge({ key }: Pair): boolean {
  return isScalar(key) && key.type === 'PLAIN' && key.source === '<<';
}

export function nameOf({ key }: Pair): string {
  // Files joined by cat can have a BOM at the start of any document.
  return isScalar(key) ? (key.source ?? '').replace(/^\uFEFF/, '') : '';
}

/** A value as Kubernetes sees it, through aliases and merge keys, that still knows where it was written. */
export class Located {
  /** What `written` stands for. */
  readonly node: unknown;
  #children?: Map<string, Located>;
  #items?: Located[];

  constructor(
    readonly tree: Tree,
    readonly written: unknown,
    readonly path: Path = [],
    readonly origin?: Origin,
  ) {
    this.node = isAlias(written) ? tree.aliases.get(written) : written;
  }

  get line(): number {
    const start = this.origin?.pair.key ?? this.written;
    return this.tree.lineAt(isNode(start) ? (start.range?.[0] ?? 0) : 0);
  }

  get isNull(): boolean {
    return !isNode(this.node) || (isScalar(this.node) && this.node.value === null);
  }

  get text(): string | undefined {
    const value = isScalar(this.node) ? this.value : undefined;
    return typeof value === 'string' ? value : undefined;
  }

  get value(): unknown {
    const { node } = this;
    if (isMap(node)) return Object.fromEntries([...this.entries].map(([name, child]) => [name, child.value]));
    if (isSeq(node)) return this.items.map((item) => item.value);
    if (!isScalar(node)) return null;
    // The library takes "." and "e5" for numbers.
    return Number.isNaN(node.value) ? node.source : node.value;
  }

  get items(): Located[] {
    if (!isSeq(this.node)) return [];
    return (this.#items ??= this.node.items.map((item, index) => new Located(this.tree, item, [...this.path, index])));
  }

  /** A mapping's own keys win over merged ones, and the last of a repeated key wins. */
  get entries(): ReadonlyMap<string, Located> {
    if (this.#children) return this.#children;
    const map = this.node;
    this.#children = new Map();
    if (!isMap(map)) return this.#children;
    for (const pair of map.items) {
      if (!isMerge(pair)) {
        const name = nameOf(pair);
        this.#children.set(name, new Located(this.tree, pair.value, [...this.path, name], { map, pair }));
        continue;
      }
      for (const [name, child] of this.mergedBy(pair)) if (!this.#children.has(name)) this.#children.set(name, child);
    }
    return this.#children;
  }

  /** The entries that a `<<` pair of this mapping offers, earlier sources first. */
  mergedBy(pair: Pair): [string, Located][] {
    const { node } = new Located(this.tree, pair.value);
    return (isSeq(node) ? node.items : [node]).flatMap((source) => [
      ...new Located(this.tree, source, this.path).entries,
    ]);
  }

  /** Whether a `<<` follows a key that it also sets. YAML keeps the key's value, and kubectl takes the merged one. */
  get hasLateMerge(): boolean {
    const earlier = new Set<string>();
    for (const pair of isMap(this.node) ? this.node.items : []) {
      if (isMerge(pair) && this.mergedBy(pair).some(([name]) => earlier.has(name))) return true;
      earlier.add(nameOf(pair));
    }
    return false;
  }

  get(...path: Path): Located | undefined {
    const [step, ...rest] = path;
    if (step === undefined) return this;
    return (typeof step === 'number' ? this.items[step] : this.entries.get(step))?.get(...rest);
  }

  /** This value and all below it. */
  *walk(): Generator<Located> {
    yield this;
    for (const child of [...this.entries.values(), ...this.items]) yield* child.walk();
  }

  fail(message: string): never {
    const path = this.path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
    throw new ManifestError(`${path.replace(/^\./, '')} ${message}`.trim(), this.line);
  }
}
